import CMortiseFolders
import Glibc
import MortiseSystem
import MortiseWire

/// The size of the identifier that the kernel derives from a folder's key.
package let keyIdentifierBytes = 16

/// How a directory is encrypted.
package enum EncryptionPolicy: Equatable {
    case none
    /// Its file system lacks the feature.
    case unsupported
    /// The first version of fscrypt, which Mortise does not use.
    case legacy
    case key(identifier: [UInt8])

    package var identifier: [UInt8]? { if case .key(let identifier) = self { identifier } else { nil } }
}

// fscrypt, on an open directory. Keys belong to the whole file system, so any of its directories serves for those.
extension Descriptor {
    /// Holds the folder's key, sealed to the recovery key. It can be read while the folder is locked.
    static let sealAttribute = "user.mortise.key"

    /// Opens a directory. Fails if the path ends in a symbolic link.
    package convenience init(directory path: String) throws(SystemError) {
        try self.init(path: path, flags: O_RDONLY | O_DIRECTORY | O_NOFOLLOW)
    }

    package func encryptionPolicy() throws(SystemError) -> EncryptionPolicy {
        var identifier = [UInt8](repeating: 0, count: keyIdentifierBytes)
        do {
            let version = try systemCall("look at \(name)") { mortise_encryption_policy(number, &identifier) }
            return version == 2 ? .key(identifier: identifier) : .legacy
        } catch {
            guard [ENODATA, EOPNOTSUPP, ENOTTY].contains(error.code) else { throw error }
            return error.code == ENODATA ? .none : .unsupported
        }
    }

    /// Encrypts this directory, which must be empty. Its seal is stored first, so that it never lacks one.
    package func encrypt(with key: FolderKey) throws(SystemError) {
        try store(seal: key.seal)
        try systemCall("encrypt \(name)") { mortise_set_encryption_policy(number, key.identifier) }
        try sync()
    }

    /// Returns the key's identifier.
    package func addKey(_ key: Secret) throws -> [UInt8] {
        guard key.count == 32 else { throw ByteReader.malformed }
        var identifier = [UInt8](repeating: 0, count: keyIdentifierBytes)
        try systemCall("give the kernel a folder's key") {
            key.withExposedBytes { mortise_add_encryption_key(number, $0.start, &identifier) }
        }
        return identifier
    }

    /// It cannot report a failure that ``state(ofKey:)`` would not show.
    package func removeKey(_ identifier: [UInt8]) { _ = mortise_remove_encryption_key(number, identifier) }

    package func state(ofKey identifier: [UInt8]) -> FolderState {
        switch mortise_encryption_key_status(number, identifier) {
        case 1: .locked
        case 2: .unlocked
        case 3: .busy
        default: .absent
        }
    }

    /// Empty if the directory has none.
    package var seal: [UInt8] {
        var seal = [UInt8](repeating: 0, count: Limits.sealBytes)
        let length = fgetxattr(number, Self.sealAttribute, &seal, Limits.sealBytes)
        return Array(seal.prefix(max(0, length)))
    }

    /// Durably stores a seal, unless it is empty or is there already.
    package func store(seal new: [UInt8]) throws(SystemError) {
        guard !new.isEmpty, new != seal else { return }
        try systemCall("store the sealed key on \(name)") { fsetxattr(number, Self.sealAttribute, new, new.count, 0) }
        try sync()
    }

    package func fileSystemIdentity() throws(SystemError) -> [UInt8] {
        var identity = [UInt8](repeating: 0, count: 16)
        try systemCall("identify the file system of \(name)") { mortise_file_system_identity(number, &identity) }
        return identity
    }

    /// A path to this directory that no rename or link can redirect.
    package var stablePath: String { "/proc/self/fd/\(number)" }
}
