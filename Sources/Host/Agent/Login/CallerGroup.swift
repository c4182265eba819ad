import MortiseCore
import MortiseWire
import Synchronization

/// The group whose per-vault request limit a request counts against. So no group can shut another out.
enum CallerGroup {
    /// Logins that have not yet authenticated. Anyone who can reach a prompt can keep these waiting.
    case pendingLogins
    /// Reports from root's PAM hosts of logins and password changes that have succeeded.
    case hosts
    case owner

    private static let waitingLogins = Atomic(0)

    init(_ operation: Request.Operation, from connection: Connection) {
        let isFromHost = operation.access == .login && connection.uid == 0
        self = operation == .login ? .pendingLogins : isFromHost ? .hosts : .owner
    }

    /// Runs a login from a PAM host that is root. Such logins, to all vaults together, get half of root's connections.
    static func countingPendingLogin<Value>(_ body: () throws -> Value) throws -> Value {
        let count = waitingLogins.add(1, ordering: .relaxed).newValue
        defer { waitingLogins.subtract(1, ordering: .relaxed) }
        guard count <= Limits.connectionsOfRoot / 2 else { throw MortiseError.tooBusy }
        return try body()
    }
}
