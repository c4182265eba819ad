/// Writes that are queued for another thread. They hold only ciphertext.
///
/// Their bytes share one buffer, since allocating on one thread and freeing on another makes both contend for the heap.
struct WriteBatch: Sendable {
    enum Value {
        case integer(Int64)
        case blob(Range<Int>)
        case text(Range<Int>)
        case null
    }

    private(set) var statements: [(sql: StaticString, values: Range<Int>)] = []
    private(set) var values: [Value] = []
    /// What the ranges in `values` refer to.
    private(set) var bytes: [UInt8] = []

    mutating func add(_ write: Database.Write) {
        let first = values.count
        for value in write.values {
            let start = bytes.count
            switch value {
            case .integer(let number): values.append(.integer(number))
            case .null: values.append(.null)
            case .blob(let blob):
                bytes.append(contentsOf: blob)
                values.append(.blob(start..<bytes.count))
            case .text(let text):
                bytes.append(contentsOf: text.utf8)
                values.append(.text(start..<bytes.count))
            }
        }
        statements.append((write.sql, first..<values.count))
    }

    /// Empties it, and keeps its memory.
    mutating func clear() {
        statements.removeAll(keepingCapacity: true)
        values.removeAll(keepingCapacity: true)
        bytes.removeAll(keepingCapacity: true)
    }
}
