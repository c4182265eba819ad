import MortiseCore

/// What the authority notes of a device's latest request.
struct CheckInRecord: Sendable {
    let time: Duration
    let level: Int
    /// The number of the signing key that the device has pinned.
    let signingKey: Int
    let policyVersion: Int64
    /// An encoded ``DeviceReport``, or empty if this request had none.
    var report: [UInt8]

    /// The later of the two, with the other's report if it has none.
    func merged(with other: CheckInRecord) -> CheckInRecord {
        var later = other.time >= time ? other : self
        if later.report.isEmpty { later.report = other.report.isEmpty ? report : other.report }
        return later
    }
}

/// A line of `device list`.
struct DeviceEntry {
    let id: String
    let account: Name
    let accountNumber: Int64
    let host: String
    let enrolledAt: Duration
    let signedInAt: Duration
    let lastChecked: Duration
    let isRevoked: Bool
    let level: Int
    let signingKey: Int
    /// The version that it was last given. Nil if it has not asked since the authority was upgraded.
    let policyVersion: Int64?
    /// Nil for a device of level 1, which reports nothing.
    let report: DeviceReport?
    /// The keys of its account's policy that it is too old to follow.
    var unfollowedKeys: [String] = []

    var version: String? { level == 1 ? "0.1.0" : report?.version }

    var cannotFollowPolicy: Bool { !isRevoked && (!unfollowedKeys.isEmpty || report?.hasPolicyConflict == true) }
}

extension Store {
    static func note(_ checkIns: [Int64: CheckInRecord], in sql: any SQL) throws {
        // In order, so that two servers cannot each hold a row that the other waits for.
        try sql.inBatches(
            "INSERT INTO check_ins (device, time, level, signing_key, policy_version, report) VALUES",
            rows: checkIns.sorted { $0.key < $1.key }.map {
                [$0, $1.time, $1.level, $1.signingKey, $1.policyVersion, $1.report]
            },
            """
            ON CONFLICT (device) DO UPDATE SET time = excluded.time, level = excluded.level,
                signing_key = excluded.signing_key, policy_version = excluded.policy_version,
                report = CASE WHEN length(excluded.report) = 0 THEN check_ins.report ELSE excluded.report END
            WHERE excluded.time >= check_ins.time
            """)
    }

    func devices(of account: Account? = nil) throws -> [DeviceEntry] {
        let query = """
            SELECT d.id, a.name, a.number, d.host, d.enrolled, d.signed_in, c.time, d.revoked + a.disabled,
                coalesce(c.level, 1), coalesce(c.signing_key, 1), c.policy_version, c.report
            FROM devices d JOIN accounts a ON a.number = d.account LEFT JOIN check_ins c ON c.device = d.number
            WHERE $1 = 0 OR d.account = $1 ORDER BY d.number
            """
        var devices = try sql.all(query, account?.number ?? 0) { row in
            DeviceEntry(
                id: row.text(0), account: Name(stored: row.blob(1)).ownName, accountNumber: row.integer(2),
                host: row.text(3), enrolledAt: row.time(4), signedInAt: row.time(5),
                lastChecked: max(row.time(5), row.time(6)), isRevoked: row.flag(7), level: Int(row.integer(8)),
                signingKey: Int(row.integer(9)), policyVersion: row.flag(10) ? row.integer(10) : nil,
                report: row.integer(8) > 1 ? try? DeviceReport(row.blob(11)) : nil)
        }
        let groupsByAccount = try policyGroupsByAccount()
        var unfollowed: [[Int64]: [String]] = [:]
        for index in devices.indices where devices[index].level == 1 && !devices[index].isRevoked {
            let groups = groupsByAccount[devices[index].accountNumber] ?? []
            if unfollowed[groups] == nil { unfollowed[groups] = try policy(groups: groups).keysBeyondFirstLevel }
            devices[index].unfollowedKeys = unfollowed[groups] ?? []
        }
        return devices
    }
}
