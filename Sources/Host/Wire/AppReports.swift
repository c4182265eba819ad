import MortiseBase

extension AppItem: Report {}

extension AppItem.Attribute: Report {}

/// The answer to a search of apps' items.
package struct AppSearchResult: Report {
    /// Whether the items can be read now.
    package let isOpen: Bool
    package let places: [AppItemPlace]

    package init(isOpen: Bool, places: [AppItemPlace]) {
        self.isOpen = isOpen
        self.places = places
    }

    package init(from reader: inout ByteReader) throws {
        isOpen = try reader.flag()
        places = try reader.list { AppItemPlace(id: try $0.i64(), collection: try $0.i64()) }
    }

    package func write(to writer: inout ByteWriter) {
        writer.flag(isOpen)
        writer.list(places) { writer, place in for number in [place.id, place.collection] { writer.i64(number) } }
    }
}

/// A former version of an app's item, as a listing shows it.
package struct FormerAppItem: Report {
    /// When it ended, in microseconds since 1970. No two have the same.
    package let version: Int64
    /// Whether its item has no current version.
    package let isRemoved: Bool
    package let label: String

    package init(version: Int64, isRemoved: Bool, label: String) {
        self.version = version
        self.isRemoved = isRemoved
        self.label = label
    }

    package init(from reader: inout ByteReader) throws {
        self.init(version: try reader.i64(), isRemoved: try reader.flag(), label: try reader.text())
    }

    package func write(to writer: inout ByteWriter) {
        writer.i64(version)
        writer.flag(isRemoved)
        writer.text(label)
    }
}

/// What the desktop service follows of a vault.
package struct VaultSnapshot: Report, Equatable, Sendable {
    package var isUnlocked = false
    /// Whether the session's keys are held.
    package var isOpen = false
    /// Rises whenever the SSH keys may have changed.
    package var sshChanges = 0

    package init() {}

    package init(from reader: inout ByteReader) throws {
        isUnlocked = try reader.flag()
        isOpen = try reader.flag()
        sshChanges = try reader.u32()
    }

    package func write(to writer: inout ByteWriter) {
        for flag in [isUnlocked, isOpen] { writer.flag(flag) }
        writer.u32(sshChanges)
    }
}
