import CMortiseFolders
import Glibc
import MortiseSystem
import MortiseWire

/// One line of the kernel's list of mounts.
package struct Mount: Equatable {
    /// The kinds of file system on which Mortise encrypts folders.
    package static let supportedTypes = ["ext4", "f2fs"]

    /// "major:minor".
    package let deviceNumber: String
    /// The directory of the file system that is mounted. It is "/" except in a bind mount.
    package let root: String
    package let point: String
    package let type: String
    /// The device's path.
    package let source: String

    /// In the order in which they were mounted.
    package static func all() throws -> [Mount] {
        let table = try Descriptor(path: "/proc/self/mountinfo").read(upTo: Limits.mountTableBytes)
        return table.withExposedBytes { $0.split(separator: .lineFeed).compactMap { Mount(line: Array($0)) } }
    }

    /// The mount through which `path` is reached. The path must have no links in it.
    package static func holding(_ path: String, among mounts: [Mount]) -> Mount? {
        // Of two mounts at one place, the later hides the earlier.
        mounts.reversed().filter { path.relative(to: $0.point) != nil }.max {
            $0.point.utf8.count < $1.point.utf8.count
        }
    }

    package init?(line: [UInt8]) {
        let fields = line.split(separator: .space, omittingEmptySubsequences: false)
        guard let dash = fields.dropFirst(6).firstIndex(of: [UInt8(ascii: "-")]), dash + 2 < fields.count else {
            return nil
        }
        deviceNumber = Self.unescape(fields[2])
        root = Self.unescape(fields[3])
        point = Self.unescape(fields[4])
        type = Self.unescape(fields[dash + 1])
        source = Self.unescape(fields[dash + 2])
    }

    /// False if the mount point led elsewhere, as when another mount hides this one.
    package func isDevice(of file: Descriptor) -> Bool {
        (try? file.status().st_dev).map { "\(mortise_major($0)):\(mortise_minor($0))" } == deviceNumber
    }

    /// The path from the file system's own root to what this mount shows at `path`.
    package func pathInFileSystem(of path: String) -> String? { path.relative(to: point).map(root.appending) }

    /// Where this mount shows a path of its file system, if it does.
    package func path(ofPathInFileSystem path: String) -> String? { path.relative(to: root).map(point.appending) }

    /// The kernel writes a space, a tab, a line feed and a backslash as a backslash and three octal digits.
    private static func unescape(_ field: ArraySlice<UInt8>) -> String {
        let pieces = field.split(separator: .backslash, omittingEmptySubsequences: false)
        let rest = pieces.dropFirst().flatMap { piece in
            [UInt8(String(decoding: piece.prefix(3), as: UTF8.self), radix: 8) ?? .backslash] + piece.dropFirst(3)
        }
        return String(decoding: pieces[0] + rest, as: UTF8.self)
    }
}

extension String {
    /// The components of this path below `ancestor`, which are none for that path itself. Nil if it lies elsewhere.
    package func relative(to ancestor: String) -> [String]? {
        let own = utf8.split(separator: UInt8(ascii: "/"))
        let prefix = ancestor.utf8.split(separator: UInt8(ascii: "/"))
        guard own.starts(with: prefix, by: { $0.elementsEqual($1) }) else { return nil }
        return own.dropFirst(prefix.count).map { String(decoding: $0, as: UTF8.self) }
    }

    fileprivate func appending(_ components: [String]) -> String {
        "/" + ((relative(to: "/") ?? []) + components).joined(separator: "/")
    }
}
