import Glibc
import MortiseBase

/// The file in which an encrypted home holds a backup of its user's vault.
package let homeBackupName = ".mortise-vault.backup"

/// What the kernel says of a folder.
package enum FolderState: String, Sendable {
    case unlocked, locked
    /// Its key is removed, but files that were open can still be read.
    case busy
    /// Its file system is not mounted, or it is no longer where it was.
    case absent
}

/// Which folder is meant. The agent acts on the file system and the key alone, since a user can swap what a path names.
package struct FolderLocation: Report, Equatable, Sendable {
    /// The kernel's identifier of its key. Empty for a folder that is yet to be made.
    package var identifier: [UInt8]
    package let fileSystem: [UInt8]
    /// From the file system's own root, so that it holds wherever that is mounted.
    package let pathInFileSystem: String
    /// Where it was last seen.
    package var path: String

    package init(identifier: [UInt8], fileSystem: [UInt8], pathInFileSystem: String, path: String) {
        self.identifier = identifier
        self.fileSystem = fileSystem
        self.pathInFileSystem = pathInFileSystem
        self.path = path
    }

    package init(from reader: inout ByteReader) throws {
        self.init(
            identifier: try reader.bytes(), fileSystem: try reader.bytes(), pathInFileSystem: try reader.text(),
            path: try reader.text())
        guard [0, 16].contains(identifier.count), fileSystem.count == 16,
            [pathInFileSystem, path].allSatisfy({ $0.utf8.first == UInt8(ascii: "/") && $0.utf8.count < PATH_MAX })
        else { throw ByteReader.malformed }
    }

    package func write(to writer: inout ByteWriter) {
        for bytes in [identifier, fileSystem] { writer.bytes(bytes) }
        for text in [pathInFileSystem, path] { writer.text(text) }
    }
}

/// What a client needs in order to encrypt a directory. The key itself stays with the agent and the kernel.
package struct FolderKey: Report {
    package let identifier: [UInt8]
    /// The key, sealed to the recovery key. Empty in a managed vault.
    package let seal: [UInt8]

    package init(identifier: [UInt8], seal: [UInt8]) {
        self.identifier = identifier
        self.seal = seal
    }

    package init(from reader: inout ByteReader) throws {
        self.init(identifier: try reader.bytes(), seal: try reader.bytes())
        guard identifier.count == 16 else { throw ByteReader.malformed }
    }

    package func write(to writer: inout ByteWriter) { for bytes in [identifier, seal] { writer.bytes(bytes) } }
}

/// One of a vault's folders.
package struct FolderStatus: Report, Sendable {
    package let path: String
    package let state: FolderState

    package init(path: String, state: FolderState) {
        self.path = path
        self.state = state
    }

    package init(from reader: inout ByteReader) throws {
        self.init(path: try reader.text(), state: try reader.choice())
    }

    package func write(to writer: inout ByteWriter) { for text in [path, state.rawValue] { writer.text(text) } }
}

/// What became of a folder that the recovery key has opened.
package enum FolderRecovery: String, Report {
    case takenIn = "taken in"
    /// No vault is unlocked, so it is open only until the next lock.
    case opened
    /// It holds the agent's own files, so no vault of that agent's may keep its key.
    case holdsVault = "holds vault"

    package init(from reader: inout ByteReader) throws { self = try reader.choice() }

    package func write(to writer: inout ByteWriter) { writer.text(rawValue) }
}

/// A user's home, as the machine's accounts give it.
package struct HomeDirectory: Report {
    package let path: String
    /// The user's UID.
    package let owner: Int

    package init(path: String, owner: Int) {
        self.path = path
        self.owner = owner
    }

    package init(from reader: inout ByteReader) throws { self.init(path: try reader.text(), owner: try reader.u32()) }

    package func write(to writer: inout ByteWriter) {
        writer.text(path)
        writer.u32(owner)
    }
}
