import MortiseCore

/// A line of the audit log. It never holds a secret, nor the name of a record or document.
struct AuditEntry {
    enum Event: String {
        case signIn = "sign-in"
        case signInFailed = "sign-in failed"
        case enrolled = "device enrolled"
        case revoked = "device revoked"
        case sync, write, purge
        case accountAdded = "account added"
        case accountDisabled = "account disabled"
        case accountEnabled = "account enabled"
        case accountChanged = "account changed"
        case policySet = "policy set"
        case keyRead = "named key read"
        case backup
    }

    let number: Int64
    let time: Duration
    let event: String
    let account: String
    let device: String
    /// The device's network address, or for a command its user.
    let address: String
    let detail: String
}

extension Store {
    /// Call this in the same transaction as the event, so that neither is stored without the other.
    func audit(
        _ event: AuditEntry.Event, account: Name?, device: String = "", from address: String, _ detail: String = ""
    ) throws {
        try sql.run(
            "INSERT INTO audit (time, event, account, device, address, detail) VALUES ($1, $2, $3, $4, $5, $6)",
            Machine.wallTime, event.rawValue, account?.text.inert ?? "", device, address.inert, detail.inert)
    }

    /// The next few entries, oldest first.
    func auditEntries(after number: Int64, of account: Name?) throws -> [AuditEntry] {
        let query = """
            SELECT number, time, event, account, device, address, detail FROM audit
            WHERE number > $1 AND ($2 = '' OR account = $2) ORDER BY number LIMIT 1000
            """
        return try sql.all(query, number, account?.text.inert ?? "") { row in
            AuditEntry(
                number: row.integer(0), time: row.time(1), event: row.text(2), account: row.text(3),
                device: row.text(4), address: row.text(5), detail: row.text(6))
        }
    }
}
