import MortiseCore
import Synchronization

/// The connections of programs that wait for the vault to lock. Closing one is the signal, so none takes a thread.
final class LockWatchers: Sendable {
    private let watchers = Mutex<[(connection: Connection, watch: LockWatch)]>([])

    func add(_ connection: Connection, until vault: UnlockedVault) throws {
        let identifier = ObjectIdentifier(connection)
        let watch = vault.onLock { [weak self] in self?.remove(identifier) }
        try watchers.withLock { watchers in
            watchers.removeAll(where: \.connection.isHungUp)
            guard watchers.count < Limits.lockWatchers else { throw MortiseError.tooBusy }
            watchers.append((connection, watch))
        }
        // The lock may have come before the connection was in the list.
        if vault.lease.isRevoked { remove(identifier) }
    }

    private func remove(_ connection: ObjectIdentifier) {
        watchers.withLock { $0.removeAll { ObjectIdentifier($0.connection) == connection } }
    }
}
