import MortiseCore
import MortiseWire
import Synchronization

/// Tries a vault's unattended ways for the requests that find it locked. Those that come together share one attempt.
final class UnattendedUnlocks: Sendable {
    private let lastFailure = Mutex<(error: MortiseError, time: Duration)?>(nil)

    /// Returns whether the vault was locked, and is now unlocked. The client is told why an attempt has failed.
    @discardableResult
    func attempt(for handler: some Handler) -> Bool {
        let userState = handler.userState
        guard userState.openedVault?.lockState.isUnlocked != true, userState.journal.allowsUnattended else {
            return false
        }
        let asked = Machine.uptime
        let failure = lastFailure.withLock { last -> MortiseError? in
            if let last, last.time >= asked { return last.error }
            do {
                let vault = try userState.vault()
                if !vault.lockState.isUnlocked { try vault.unlockUnattended() }
                return nil
            } catch {
                last = (MortiseError(error), Machine.uptime)
                return last?.error
            }
        }
        if let failure, failure.cause != .locked {
            handler.connection.notify("The vault could not unlock by itself. \(failure.message)")
        }
        return failure == nil
    }
}

extension Request {
    /// Whether it needs an unlock, and neither names a way nor asks for a person. Apps' secrets outlive some locks.
    func isServedByAnyUnlock(holdingSessionKeys: Bool) -> Bool {
        guard !has(.way), !has(.fresh) else { return false }
        if [.searchApps, .getApp, .putApp, .removeApp].contains(operation) { return !holdingSessionKeys }
        return operation.need == .unlockedVault || operation == .unlock
    }
}
