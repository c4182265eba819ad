import Glibc
import MortiseSystem
import MortiseWire

/// A directory that a person has named in a command.
package struct Directory {
    /// Absolute, and with no links in it.
    package let path: String
    package let descriptor: Descriptor
    package let owner: uid_t
    package let policy: EncryptionPolicy
    package let mount: Mount

    /// Throws unless the directory is the caller's. Root may name another user's, but not through a link.
    package init(at given: String) throws {
        guard let path = resolvedPath(given), let status = try Files.status(of: path) else {
            throw MortiseError(
                .badInput, "There is no directory \(given.quoted).", advice: "Check the name, or make it.")
        }
        guard status.st_mode & S_IFMT == S_IFDIR else {
            throw MortiseError(.badInput, "\(given.quoted) is not a directory.", advice: "Name a directory.")
        }
        let isLink = linkTarget(String(given.reversed().drop { $0 == "/" }.reversed())) != nil
        guard status.st_uid == geteuid() || geteuid() == 0 && !isLink else {
            throw MortiseError(
                .badInput, "\(given.quoted) \(isLink ? "leads to" : "is") another user's directory.",
                advice: "Name one of your own.")
        }
        guard let mount = Mount.holding(path, among: try Mount.all()) else {
            throw MortiseError(
                .unavailable, "No mount is listed for \(path.quoted).", advice: "Run this outside a chroot.")
        }
        self.path = path
        self.mount = mount
        descriptor = try Descriptor(directory: path)
        owner = try descriptor.status().st_uid
        policy = Mount.supportedTypes.contains(mount.type) ? try descriptor.encryptionPolicy() : .unsupported
    }

    package var isEmpty: Bool { get throws { try Files.names(in: descriptor.stablePath).isEmpty } }

    /// Where it is, with the identifier of the key that it has or is about to have.
    package func location(forKey identifier: [UInt8]) throws -> FolderLocation {
        FolderLocation(
            identifier: identifier, fileSystem: try descriptor.fileSystemIdentity(),
            pathInFileSystem: mount.pathInFileSystem(of: path) ?? path, path: path)
    }

    /// Throws unless it is the top of an encrypted folder.
    package func encryptedLocation() throws -> FolderLocation {
        guard let identifier = policy.identifier else {
            throw MortiseError(
                .badInput, "\(path.quoted) is not a folder that Mortise has encrypted.",
                advice: "`mortise folder ls` lists those.")
        }
        guard path == mount.point || (try? Descriptor(directory: Files.parent(of: path)).encryptionPolicy()) != policy
        else {
            throw MortiseError(
                .badInput, "\(path.quoted) lies inside an encrypted folder.", advice: "Name the top of that folder.")
        }
        return try location(forKey: identifier)
    }

    /// Throws unless it could be encrypted, once it is empty.
    package func checkCanBeEncrypted() throws {
        guard policy != .unsupported else { throw missingFeature }
        guard policy == .none else {
            throw MortiseError(
                .badInput, "\(path.quoted) is encrypted already.",
                advice: "If Mortise did that, `mortise folder unlock` or `mortise folder recover` opens it.")
        }
        try checkIsNoMountPoint()
        // An older kernel accepts a key of 32 bytes, and then cannot make any file with it.
        let release = try Files.read("/proc/sys/kernel/osrelease", upTo: 64)?.withExposedBytes { text in
            String(decoding: text, as: UTF8.self).split { !$0.isNumber }.prefix(2).compactMap { Int($0) }
        }
        guard release?.lexicographicallyPrecedes([5, 16]) != true else {
            throw MortiseError(
                .unavailable, "Encrypted folders need Linux 5.16 or later.", advice: "Upgrade the kernel.")
        }
    }

    func checkIsNoMountPoint() throws {
        guard path == mount.point else { return }
        throw MortiseError(
            .badInput, "\(path.quoted) is where a file system is mounted.",
            advice: "Name a directory inside it. For a whole disk, see `mortise help disk enroll`.")
    }

    private var missingFeature: MortiseError {
        let advice =
            switch mount.type {
            case "ext4": "To turn it on, run `sudo tune2fs -O encrypt \(mount.source)`."
            case "f2fs": "To turn it on, unmount it, and run `sudo fsck.f2fs -O encrypt \(mount.source)`."
            default: "Use a directory on ext4 or f2fs."
            }
        return MortiseError(
            .unavailable, "The \(mount.type) file system of \(path.quoted) lacks the feature that encrypts folders.",
            advice: advice)
    }
}
