import Synchronization

/// Holds a stream's key and buffers between its steps. Locking the vault drops them at once.
final class Revocable<Value: Sendable>: Sendable {
    private final class Slot: Sendable {
        let value: Mutex<Value?>

        init(_ value: Value) { self.value = Mutex(value) }
    }

    private let lease: Lease
    private let slot: Slot
    private let watch: LockWatch

    init(_ value: Value, under lease: Lease) {
        let slot = Slot(value)
        self.lease = lease
        self.slot = slot
        watch = lease.watch { slot.value.withLock { $0 = nil } }
    }

    /// Locking the vault waits for `body`, so `body` must not block, not even on the disk.
    func use<Result: Sendable>(_ body: (Value) throws -> Result) throws -> Result {
        if let result = try slot.value.withLock({ try $0.map(body) }) { return result }
        throw lease.revocation
    }
}
