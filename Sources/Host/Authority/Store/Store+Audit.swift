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
        case accountRemoved = "account removed"
        case groupAdded = "group added"
        case groupRemoved = "group removed"
        case joined = "group joined"
        case left = "group left"
        case keyRotated = "key rotated"
        case keysRetired = "keys retired"
        case secretRotated = "secret rotated"
        case logTrimmed = "log trimmed"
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
        let group = account?.isOfGroup == true ? account.map { ["group \($0.ownName.text.quoted)"] } : nil
        let detail = ((group ?? []) + [detail]).filter { !$0.isEmpty }.joined(separator: ": ")
        // Anyone can fail to sign in, under any name, so only the latest failures are kept.
        let failureOf = try event == .signInFailed ? account.flatMap { try self.account($0) }?.number ?? -1 : 0
        try sql.run(
            """
            INSERT INTO audit (time, event, account, device, address, detail, failure_of)
            VALUES ($1, $2, $3, $4, $5, $6, $7)
            """, Machine.wallTime, event.rawValue, group == nil ? account?.text.inert ?? "" : "", device, address.inert,
            detail.inert, failureOf)
        guard failureOf != 0 else { return }
        let failures = "FROM audit WHERE failure_of = $1 AND failure_of != 0"
        try sql.run(
            "DELETE \(failures) AND number <= (SELECT number \(failures) ORDER BY number DESC LIMIT 1 OFFSET $2)",
            failureOf, Limits.Server.loggedFailures)
    }

    /// Deletes the entries from before `time`, in short transactions, and returns how many.
    func trimAudit(before time: Duration) throws -> Int {
        let statement = """
            DELETE FROM audit WHERE number IN (SELECT number FROM audit WHERE time < $1 ORDER BY number LIMIT 10000)
            """
        var total = 0
        while case let count = try sql.writing({ try sql.run(statement, time) }), count > 0 { total += count }
        return total
    }

    /// The next few entries, oldest first.
    func auditEntries(after number: Int64, of account: Name?, since time: Duration) throws -> [AuditEntry] {
        let query = """
            SELECT number, time, event, account, device, address, detail FROM audit
            WHERE number > $1 AND ($2 = '' OR account = $2) AND time >= $3 ORDER BY number LIMIT 1000
            """
        return try sql.all(query, number, account?.text.inert ?? "", time) { row in
            AuditEntry(
                number: row.integer(0), time: row.time(1), event: row.text(2), account: row.text(3),
                device: row.text(4), address: row.text(5), detail: row.text(6))
        }
    }
}
