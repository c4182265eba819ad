/// The heads before and after one write. The revisions between them, `after` included, are that write's.
package struct Receipt: Equatable, Sendable {
    package let before: Int64
    package let after: Int64

    package init(before: Int64, after: Int64) {
        self.before = before
        self.after = after
    }

    package init(from reader: inout ByteReader) throws { self.init(before: try reader.i64(), after: try reader.i64()) }

    package func write(to writer: inout ByteWriter) { for head in [before, after] { writer.i64(head) } }
}

/// The revisions that a device's cache holds.
package struct SeenRevisions: Equatable, Sendable {
    /// All up to this head.
    package private(set) var head: Int64
    /// And those of its own writes since.
    private var receipts: [Receipt] = []

    package init(head: Int64 = 0) { self.head = head }

    /// Every head that the account must once have had, if the authority has all that the cache holds.
    package var heads: [Int64] { ([head] + receipts.map(\.after)).filter { $0 != 0 } }

    package func contains(_ revision: Int64) -> Bool {
        revision <= head || receipts.contains { $0.before < revision && revision <= $0.after }
    }

    /// Records one of the device's own writes. The oldest are dropped past a limit, which only costs a sync.
    package mutating func add(_ receipt: Receipt) {
        guard receipt.before != head else { return head = receipt.after }
        receipts = receipts.suffix(Limits.receipts - 1) + [receipt]
    }

    package init(from reader: inout ByteReader) throws {
        head = try reader.i64()
        receipts = try reader.list(Receipt.init(from:))
        guard receipts.count <= Limits.receipts else { throw ByteReader.malformed }
    }

    package func write(to writer: inout ByteWriter) {
        writer.i64(head)
        writer.list(receipts) { $1.write(to: &$0) }
    }
}
