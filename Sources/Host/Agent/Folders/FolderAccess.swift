import Glibc
import MortiseCore
import MortiseFolders
import MortiseWire

/// Reaches one user's folders through the file systems that are mounted now. It is short-lived, so that it keeps none
/// from being unmounted.
///
/// Keys are added and removed through a mount point, which the kernel names. A folder's own path is followed only with
/// the user's rights, and counts only if it leads to the right file system and key.
final class FolderAccess {
    private typealias FileSystem = (handle: Descriptor, identity: [UInt8], mounts: [Mount])

    let user: UserIdentity
    private let account: Account?
    private let mounts: [Mount]
    private lazy var fileSystems = Dictionary(grouping: mounts, by: \.deviceNumber).values.flatMap(Self.open)

    /// `account` is nil in a personal agent.
    init(for account: Account?) throws {
        self.account = account
        user = UserIdentity(uid: account?.uid ?? geteuid(), groups: (try? account?.groups()) ?? [])
        mounts = try Mount.all().filter { Mount.supportedTypes.contains($0.type) }
    }

    /// `absent` only if its file system is not mounted.
    func state(of folder: FolderLocation) -> FolderState {
        let states = handles(for: folder).map { $0.state(ofKey: folder.identifier) }
        return [.unlocked, .busy, .locked].first(where: states.contains) ?? .absent
    }

    /// Gives the kernel a key for the folder's file system, and returns its identifier.
    @discardableResult
    func add(_ key: Secret, for folder: FolderLocation) throws -> [UInt8] {
        let handles = handles(for: folder)
        guard let identifier = try user.perform({ try handles.map { try $0.addKey(key) } }).first else {
            throw MortiseError(
                .unavailable, "The agent does not see the file system of \(folder.path.quoted).",
                advice: "Mount it where every process sees it, or restart the agent from here.")
        }
        return identifier
    }

    func removeKey(of folder: FolderLocation) {
        let handles = handles(for: folder)
        try? user.perform { for handle in handles { handle.removeKey(folder.identifier) } }
    }

    /// The folder's own directory, if it is still where it was in its file system. Its name is its present path.
    func directory(of folder: FolderLocation) -> Descriptor? {
        let own = fileSystems.filter { $0.identity == folder.fileSystem }.flatMap(\.mounts)
        // Under systemd the agent sees most of the tree read-only, and /home through a writable mount of its own.
        var paths = own.sorted { $0.root.utf8.count > $1.root.utf8.count }
            .compactMap { $0.path(ofPathInFileSystem: folder.pathInFileSystem) }
        if account == nil || paths.contains(folder.path) { paths.insert(folder.path, at: 0) }
        return try? user.perform {
            paths.lazy.compactMap { try? Descriptor(directory: $0) }.first { directory in
                (try? directory.encryptionPolicy().identifier) == folder.identifier
                    && (try? directory.fileSystemIdentity()) == folder.fileSystem
            }
        }
    }

    /// Whether one of the agent's own paths lies in the folder, or will once it is made.
    func holds(anyOf paths: [String], _ folder: FolderLocation) -> Bool {
        let own = fileSystems.filter { $0.identity == folder.fileSystem }.flatMap(\.mounts)
        return paths.contains { path in
            let existing =
                sequence(first: path, next: Files.parent).first { resolvedPath($0) != nil }.flatMap(resolvedPath)
                ?? path
            guard let mount = Mount.holding(existing, among: mounts), own.contains(mount) else {
                return own.isEmpty && existing.relative(to: folder.path) != nil
            }
            return mount.pathInFileSystem(of: existing)?.relative(to: folder.pathInFileSystem) != nil
        }
    }

    /// There are several if a disk and its clone are both mounted.
    private func handles(for folder: FolderLocation) -> [Descriptor] {
        let found = fileSystems.filter { $0.identity == folder.fileSystem }.map(\.handle)
        guard found.isEmpty, account == nil else { return found }
        // A personal agent may have no right to open the mount point.
        let parent = try? Descriptor(directory: Files.parent(of: folder.path))
        return [parent].compactMap(\.self).filter { (try? $0.fileSystemIdentity()) == folder.fileSystem }
    }

    /// Opens the file system that these mounts show. The highest is tried first, since a directory that is open inside
    /// a folder keeps that from locking.
    private static func open(_ mounts: [Mount]) -> [FileSystem] {
        for mount in mounts.sorted(by: { $0.root.utf8.count < $1.root.utf8.count }) {
            guard let handle = try? Descriptor(directory: mount.point), mount.isDevice(of: handle),
                let identity = try? handle.fileSystemIdentity()
            else { continue }
            return [(handle, identity, mounts)]
        }
        return []
    }
}
