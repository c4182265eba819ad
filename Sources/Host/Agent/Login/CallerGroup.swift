import MortiseCore
import MortiseWire
import Synchronization

/// Whose places in a vault a request takes. Each group has its own, so that none can shut another out.
enum CallerGroup {
    /// Logins that nobody has passed yet. Anyone who can reach a prompt can keep them waiting.
    case strangers
    /// What root's hosts report of logins and password changes that have succeeded.
    case hosts
    case owner

    private static let waitingLogins = Atomic(0)

    init(_ operation: Request.Operation, from connection: Connection) {
        let isHosts = operation.access == .login && connection.uid == 0
        self = operation == .login ? .strangers : isHosts ? .hosts : .owner
    }

    /// Runs a login of one of root's hosts. Those to all vaults together leave root half of its connections.
    static func admitStranger<Value>(_ body: () throws -> Value) throws -> Value {
        let count = waitingLogins.add(1, ordering: .relaxed).newValue
        defer { waitingLogins.subtract(1, ordering: .relaxed) }
        guard count <= Limits.connectionsOfRoot / 2 else { throw MortiseError.tooBusy }
        return try body()
    }
}
