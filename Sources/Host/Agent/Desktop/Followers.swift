import MortiseCore
import MortiseWire
import Synchronization

/// The connections of desktop services that wait for a vault to change. Closing one is the signal.
final class Followers: Sendable {
    private struct State {
        var snapshot = VaultSnapshot()
        var connections: [Connection] = []
    }

    private let state = Mutex(State())
    private let isPreparing = Atomic(false)

    /// Returns what the connection's end will mean a change from.
    func add(_ connection: Connection) throws -> VaultSnapshot {
        try state.withLock { state in
            state.connections.removeAll(where: \.isHungUp)
            guard state.connections.count < Limits.lockWatchers else { throw MortiseError.tooBusy }
            state.connections.append(connection)
            return state.snapshot
        }
    }

    /// It waits for nothing, so any event may call it.
    func update(from vault: Vault?, sshKeysChanged: Bool = false) {
        state.withLock { state in
            let former = state.snapshot
            state.snapshot.isUnlocked = vault?.lockState.isUnlocked == true
            state.snapshot.isOpen = vault?.lockState.hasSession == true
            if sshKeysChanged { state.snapshot.sshChanges += 1 }
            if state.snapshot != former { state.connections = [] }
        }
    }

    /// Makes a managed vault's key for apps, in the background.
    func prepareApps(in vault: Vault) {
        guard vault.lockState.window != nil, !isPreparing.exchange(true, ordering: .relaxed) else { return }
        try? detachThread { [self] in
            try? AppSecrets(of: vault.contents).prepare()
            isPreparing.store(false, ordering: .relaxed)
        }
    }
}
