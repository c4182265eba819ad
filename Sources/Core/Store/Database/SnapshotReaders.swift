import Synchronization

/// Serves reads from a snapshot, while a long write such as an import or a rotation has the database.
final class SnapshotReaders: Sendable {
    private final class Source: Sendable {
        let keyID: [UInt8]
        let snapshot: Mutex<Snapshot>
        let hasSeenAttempt = Atomic(false)

        init(_ snapshot: Snapshot, keyID: [UInt8]) {
            self.keyID = keyID
            self.snapshot = Mutex(snapshot)
        }
    }

    private let source = Mutex<Source?>(nil)

    func begin(_ snapshot: Snapshot, keyID: [UInt8]) { source.withLock { $0 = Source(snapshot, keyID: keyID) } }

    func end() { source.withLock { $0 = nil } }

    /// A write is tried again only on a full disk, and then needs the room that a snapshot of a replaced file holds.
    func noteAttempt() {
        if source.withLock({ $0 })?.hasSeenAttempt.exchange(true, ordering: .relaxed) == true { end() }
    }

    var isServing: Bool { source.withLock { $0 != nil } }

    /// Nil unless the snapshot can answer for certain. Any failure but a missing name is left for the database to confirm.
    func read<Value: Sendable>(with keys: VaultKeys, _ body: (RecordTable) throws -> Value) -> Result<Value, any Error>?
    {
        guard let source = source.withLock({ $0 }), source.keyID == keys.generation.keyID else { return nil }
        return source.snapshot.withLock { snapshot in
            let result = Result { try body(snapshot.records) }
            if case .failure(let error) = result, MortiseError(error).code != .notFound { return nil }
            return snapshot.isIntact ? result : nil
        }
    }
}
