import Synchronization

extension RecordTable {
    private typealias Batch = [(row: Row, values: [[UInt8]])]

    private static let batchBytes = 1 << 20

    /// Visits every row with its values, the newest first, and makes the writes that `visit` asks for.
    ///
    /// Another thread writes the previous batch and reads the next meanwhile, so `visit` must not use the database.
    /// That thread sees only ciphertext. A damaged page throws, since only a rebuild gets around one.
    func rewrite(_ visit: (Row, _ values: [[UInt8]], inout WriteBatch) throws -> Void) throws {
        var batch = try batch(below: .max)
        var writes = WriteBatch()
        var earlier = WriteBatch()
        let next = Mutex<Batch>([])
        while let limit = batch.last?.row.id {
            swap(&writes, &earlier)
            writes.clear()
            let job = BackgroundJob { [earlier] in
                try database.write(earlier)
                try next.withLock { $0 = try self.batch(below: limit) }
            }
            let visited = Result { for (row, values) in batch { try visit(row, values, &writes) } }
            try job.finish()
            try visited.get()
            // The other thread frees what it allocated. Otherwise the two threads would contend for the heap.
            next.withLock { swap(&$0, &batch) }
        }
        try database.write(writes)
    }

    private func batch(below limit: Int64) throws -> Batch {
        guard let rows = try rows(below: limit) else { throw Database.malformed }
        var batch: Batch = []
        var bytes = 0
        for row in rows where bytes < Self.batchBytes {
            guard row.id < limit else { throw Database.malformed }
            let values = try values(of: row.id)
            batch.append((row, values))
            bytes += values.reduce(0) { $0 + $1.count }
        }
        return batch
    }
}
