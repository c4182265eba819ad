import Synchronization

/// Keeps a vault's header in one file. The engine's journal lies beside it, in files whose names begin with its own.
public final class HeaderFile: HeaderStore {
    private let path: String
    private let lock = Mutex<Descriptor?>(nil)

    /// The file and its folder are made with the vault.
    public init(at path: String) { self.path = path }

    /// The path and a dot.
    public var journalPrefix: String { path + "." }

    /// Locks a file beside the header's, once there is a folder.
    public func acquire() throws {
        try lock.withLock { lock in
            let name = journalPrefix + "lock"
            let found = try Files.status(of: name)
            if let found, try lock?.isSameFile(as: found) == true { return }
            guard try Files.exists(Files.parent(of: path)) else { return }
            let file = try found == nil ? Descriptor(writing: name, afresh: false) : Descriptor(path: name)
            guard try file.tryLock() else { throw MortiseError(inUseAt: path) }
            lock = file
            // A process that was killed may have left its last commit in the kernel's cache alone.
            try? Files.syncFolder(holding: path)
        }
    }

    /// Reads the file.
    public func load() throws -> SealedHeader? {
        try Files.read(path, upTo: Limits.headerFileBytes).map {
            try SealedHeader(bytes: $0.withExposedBytes(Array.init))
        }
    }

    /// Runs `work`, and then renames a new file into place.
    public func commit(_ header: SealedHeader, alongWith work: () throws -> Void) throws {
        try work()
        let bytes = header.bytes
        let file = try Descriptor(writing: spare, afresh: false)
        try bytes.withUnsafeBytes { try file.write($0, at: 0) }
        try file.truncate(to: bytes.count)
        try file.sync()
        try Files.rename(spare, to: path)
        // Reserves space for the next commit, so that a try can be counted, and the vault unlocked, on a full disk.
        let next = try? Descriptor(writing: spare, afresh: false)
        for size in [bytes.count, bytes.count + 4096] { try? next?.reserve(size, at: 0) }
    }

    /// Removes the file.
    public func erase() throws { for file in [spare, path] { try Files.remove(file) } }

    private var spare: String { path + ".new" }
}
