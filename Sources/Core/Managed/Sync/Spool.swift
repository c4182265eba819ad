/// The pages of a sync that has not reached its end. They wait in a file, so that a sync can go on where it broke
/// off, and yet show nothing until it is whole.
///
/// Each is sealed under the account key, and bound to the position that it answers. So the file needs no syncing:
/// whatever a crash, a rotation or an older base leaves unreadable is fetched again.
struct Spool {
    private let contents: VaultContents
    private let lease: Lease
    private let path: String
    private let start: SyncPosition
    private var end = 0
    /// What to ask for next.
    private(set) var position: SyncPosition

    var isEmpty: Bool { end == 0 }

    init(of contents: VaultContents, under lease: Lease, from start: SyncPosition) throws {
        self.contents = contents
        self.lease = lease
        path = contents.folder.spool
        self.start = start
        position = start
        guard try Files.exists(path) else { return }
        let file = try Descriptor(path: path)
        while let (page, next) = try read(from: file, at: end, answering: position) {
            position = page.next
            end = next
        }
    }

    mutating func add(_ page: SyncPage) throws {
        let keys = try lease.keys()
        let sealed = keys.account.seal(ByteWriter.secret(page.write), in: context(for: position, keys))
        let frame = ByteWriter.bytes { $0.bytes(sealed) }
        if let resourceLimits = contents.resourceLimits {
            let stored = try contents.withStorage { try $0.store.records.database.size() } + contents.documents.usage()
            try resourceLimits.checkGrowth(to: stored + end + frame.count, by: frame.count)
        }
        // The file is opened in the header's turn, so that it cannot be created in a vault that has just been erased.
        let file = try contents.withStorage(under: lease) { [path, end] _, _ in
            try Descriptor(writing: path, afresh: end == 0)
        }
        try frame.withUnsafeBytes { try file.write($0, at: end) }
        position = page.next
        end = end + frame.count
    }

    func forEachPage(_ visit: (SyncPage) throws -> Void) throws {
        guard end > 0 else { return }
        let file = try Descriptor(path: path)
        var position = start
        var offset = 0
        while offset < end {
            guard let (page, next) = try read(from: file, at: offset, answering: position) else {
                throw MortiseError.changedMeanwhile
            }
            try visit(page)
            position = page.next
            offset = next
        }
    }

    func remove() { try? Files.remove(path) }

    private func read(from file: Descriptor, at offset: Int, answering position: SyncPosition) throws -> (
        SyncPage, Int
    )? {
        var length: UInt32 = 0
        guard try withUnsafeMutableBytes(of: &length, { try file.read(into: $0, at: offset) }) == 4,
            case let count = Int(length.bigEndian), count <= Endpoint.sync.largestAnswer
        else { return nil }
        var sealed = [UInt8](repeating: 0, count: count)
        _ = try sealed.withUnsafeMutableBytes { try file.read(into: $0, at: offset + 4) }
        let keys = try lease.keys()
        return try keys.account.open(sealed, in: context(for: position, keys)).map {
            (try ByteReader.decode($0, SyncPage.init(from:)), offset + 4 + count)
        }
    }

    private func context(for position: SyncPosition, _ keys: VaultKeys) -> Context {
        keys.generation.context(.spooledPage, object: ByteWriter.bytes(position.write))
    }
}
