import Synchronization

/// Serves reads from a snapshot, while a long write such as an import or a rotation has the database.
package final class SnapshotReaders: Sendable {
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

    /// Call this at the start of each try of the write. A second try means a full disk, so the snapshot is dropped: it
    /// could keep a replaced file's space in use.
    package func noteAttempt() {
        if source.withLock({ $0 })?.hasSeenAttempt.exchange(true, ordering: .relaxed) == true { end() }
    }

    var isServing: Bool { source.withLock { $0 != nil } }

    /// Runs `body` on the snapshot. Returns nil if the caller must ask the database instead, as after any error but
    /// `notFound`.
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
