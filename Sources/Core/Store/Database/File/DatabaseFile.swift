import Synchronization

/// The file that holds a vault's database: SQLite's pages, and right after them its write-ahead log.
///
/// The pages never change and the log only grows, until ``Store`` replaces the whole file. So a program that reads the
/// file from start to end gets a committed state, however slow it is and whatever is written meanwhile. Format 1 kept
/// the log in a second file, and is opened that way until it has been migrated.
///
/// Unchecked because it is only ever reached through its one ``Database``.
package final class DatabaseFile: @unchecked Sendable {
    /// SQLite sees these as two separate files.
    package enum Part {
        case pages
        case log
    }

    package static let pageBytes = 4096
    /// "MRTS".
    static let applicationID = 0x4d52_5453
    private static let logHeaderBytes = 32
    /// The first three bytes of SQLite's log.
    private static let logSignature: [UInt8] = [0x37, 0x7f, 0x06]
    private static let logVersion = 3_007_000

    /// The file's current path. After a rename into place it differs from the descriptor's name.
    var path: String
    /// The database's `user_version`.
    package let format: Int
    /// How many pages come before the log.
    let pageCount: Int
    /// Why the last call from SQLite failed. SQLite itself passes on only a code.
    package var failure: (any Error)?
    private var file: Descriptor
    private var separateLog: Descriptor?
    private var isWritable: Bool
    private let holdsLock: Bool
    private var stamp: FileStamp
    private let overwriteCount = Atomic(0)

    /// How many times pages were overwritten in place, which invalidates every snapshot. Any thread may read it.
    var overwrites: Int { overwriteCount.load(ordering: .sequentiallyConsistent) }

    /// Opens and locks the file. On a read-only disk it is opened for reading, and reopened at the first write.
    init(path: String) throws {
        self.path = path
        let writable = try? Descriptor(updating: path)
        file = try writable ?? Descriptor(path: path)
        isWritable = writable != nil
        holdsLock = true
        guard try file.tryRangeLock(exclusive: isWritable) else { throw Database.busy }
        stamp = try file.stamp()

        var header = [UInt8](repeating: 0, count: 100)
        _ = try header.withUnsafeMutableBytes { [file] in try file.read(into: $0, at: 0) }
        // The offsets are those of SQLite's file format.
        pageCount = header.number(at: 28)
        format = header.number(at: 60)
        guard header.number(at: 68) == Self.applicationID, format > 0, stamp.size >= Self.pageBytes else {
            throw Database.beyondRepair
        }
        guard format <= Schema.version else {
            throw MortiseError(newerFormat: format, of: "vault", readingUpTo: Schema.version)
        }
        if format == 1 {
            separateLog =
                try isWritable
                ? Descriptor(updatingOrMaking: oldLog) : Files.exists(oldLog) ? Descriptor(path: oldLog) : nil
        } else {
            try checkLogIsInPlace()
        }
    }

    /// Shares `other`'s file, for a second connection that only reads.
    init(sharing other: DatabaseFile) {
        path = other.path
        format = other.format
        pageCount = other.pageCount
        file = other.file
        separateLog = other.separateLog
        isWritable = false
        holdsLock = false
        stamp = other.stamp
    }

    /// Closing does not release the lock while a backup, or a child process that is starting, shares the descriptor.
    deinit { if holdsLock { try? file.releaseRangeLock() } }

    /// The path of format 1's separate log.
    var oldLog: String { path + "-wal" }

    /// Whether another program has replaced, removed or written to the file, so that cached pages are invalid.
    var hasChanged: Bool { (try? Files.stamp(of: path)) != stamp }

    var canBeWritten: Bool { isWritable || Files.isWritable(path) }

    package func size(of part: Part) throws -> Int {
        guard let (descriptor, start) = place(of: part) else { return 0 }
        let size = try descriptor.stamp().size
        return part == .pages && format > 1 ? min(size, logStart) : max(0, size - start)
    }

    package func read(_ part: Part, into buffer: UnsafeMutableRawBufferPointer, at offset: Int) throws -> Int {
        guard let (descriptor, start) = place(of: part) else { return 0 }
        return try descriptor.read(into: buffer, at: start + offset)
    }

    package func write(_ bytes: UnsafeRawBufferPointer, to part: Part, at offset: Int) throws {
        if part == .pages {
            guard format == 1 || offset + bytes.count <= logStart else { throw Database.diskFull }
            overwriteCount.add(1, ordering: .sequentiallyConsistent)
        }
        try change(part) { try $0.write(bytes, at: $1 + offset) }
    }

    package func sync(_ part: Part) throws {
        try place(of: part)?.descriptor.syncData()
        // A write to a file that is no longer the vault's must not be acknowledged.
        guard !hasChanged else { throw Database.replaced }
    }

    /// Appends a zero byte. rsync skips a file whose length and modification second are both unchanged.
    func growByOneByte() { try? change(.log) { file, _ in try file.truncate(to: file.stamp().size + 1) } }

    /// Starts writeback of the log, without waiting for it.
    func startSavingLog() throws { try place(of: .log)?.descriptor.startSavingWholeMiB() }

    /// Allocates disk space for the first `size` bytes of a part.
    func reserve(_ size: Int, for part: Part) throws {
        guard try self.size(of: part) < size else { return }
        try change(part) { try $0.reserve(size, at: $1) }
    }

    /// Erases the log, but keeps the disk space of its first `kept` bytes, which a full disk would not give back.
    func eraseLog(keeping kept: Int) throws {
        let size = try size(of: .log)
        let zeros = [UInt8](repeating: 0, count: min(size, kept))
        // The header is erased first. Otherwise a crash could leave the start of the log to be replayed over newer pages.
        // Its signature stays for now, so that a write which is cut short still leaves something recognisable as a log.
        let signatureBytes = Self.logSignature.count
        try zeros.prefix(Self.logHeaderBytes).dropFirst(signatureBytes).withUnsafeBytes {
            try write($0, to: .log, at: signatureBytes)
        }
        try sync(.log)
        try zeros.withUnsafeBytes { try write($0, to: .log, at: 0) }
        if size > kept { try change(.log) { try $0.truncate(to: $1 + kept) } }
        try sync(.log)
    }

    /// Whether anything has been written to the log since it was last empty.
    func hasLog() throws -> Bool { try bytes(Self.logSignature.count, of: .log, at: 0) == Self.logSignature }

    /// The leaf pages of SQLite's free list. The log must be empty, and the list intact.
    func freePages() throws -> [Int] {
        var pages: [Int] = []
        var next = try bytes(100, of: .pages, at: 0).number(at: 32)
        while next > 0 {
            let trunk = try bytes(Self.pageBytes, of: .pages, at: (next - 1) * Self.pageBytes)
            pages += (0..<min(trunk.number(at: 4), Self.pageBytes / 4 - 2)).map { trunk.number(at: 8 + 4 * $0) }
            next = trunk.number(at: 0)
        }
        return pages
    }

    /// Returns the disk space of unused pages to the file system. They then read as zeros.
    func release(pages: [Int]) throws {
        overwriteCount.add(1, ordering: .sequentiallyConsistent)
        for page in pages where 2...pageCount ~= page {
            try change(.pages) { file, _ in try file.release(Self.pageBytes, at: (page - 1) * Self.pageBytes) }
        }
    }

    /// Allocates again the space that ``release(pages:)`` gave up.
    func reclaimPages() throws { try change(.pages) { file, _ in try file.reserve(logStart, at: 0) } }

    private var logStart: Int { pageCount * Self.pageBytes }

    private func place(of part: Part) -> (descriptor: Descriptor, start: Int)? {
        guard part == .log else { return (file, 0) }
        return format == 1 ? separateLog.map { ($0, 0) } : (file, logStart)
    }

    /// Every change to the file goes through here, so that another program's change is never mistaken for ours.
    private func change(_ part: Part, _ body: (_ file: Descriptor, _ start: Int) throws -> Void) throws {
        if !isWritable { try openForWriting() }
        guard try file.stamp() == stamp, let (descriptor, start) = place(of: part) else {
            throw Database.replaced
        }
        defer { stamp = (try? file.stamp()) ?? stamp }
        try body(descriptor, start)
    }

    private func openForWriting() throws {
        let writable = try Descriptor(updating: path)
        if format == 1 { separateLog = try Descriptor(updatingOrMaking: oldLog) }
        try file.releaseRangeLock()
        guard try writable.tryRangeLock(exclusive: true) else { throw Database.busy }
        file = writable
        isWritable = true
    }

    /// If the page count were damaged, the next commit would write its log over data.
    private func checkLogIsInPlace() throws {
        let start = try bytes(Self.logHeaderBytes, of: .log, at: 0)
        // One wrong byte in an empty log, or in a log's signature, is no reason to refuse a vault.
        let isEmpty = start.count { $0 != 0 } <= 1
        let isLog = start.starts(with: Self.logSignature) || start.number(at: 4) == Self.logVersion
        guard pageCount > 0, isEmpty || isLog else { throw Database.beyondRepair }
    }

    /// Reads `count` bytes. Any beyond the end of the file are zeros.
    private func bytes(_ count: Int, of part: Part, at offset: Int) throws -> [UInt8] {
        var bytes = [UInt8](repeating: 0, count: count)
        _ = try bytes.withUnsafeMutableBytes { try read(part, into: $0, at: offset) }
        return bytes
    }
}

extension [UInt8] {
    /// A 32-bit number as SQLite stores it.
    fileprivate func number(at offset: Int) -> Int { self[offset..<offset + 4].reduce(0) { $0 << 8 | Int($1) } }
}
