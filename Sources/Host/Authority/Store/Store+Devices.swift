import MortiseCore

/// All that a check-in needs, as one query read it.
struct Device {
    let number: Int64
    let id: String
    let publicKey: [UInt8]
    let isRevoked: Bool
    let signedInAt: Duration
    let sealedDataKey: [UInt8]
    let account: Name
    let head: Int64
    let policyVersion: Int64
}

/// A line of `device list`.
struct DeviceEntry {
    let id: String
    let account: String
    let host: String
    let enrolledAt: Duration
    let signedInAt: Duration
    let lastChecked: Duration
    let isRevoked: Bool
}

extension Store {
    func device(id: String) throws -> Device? {
        let query = """
            SELECT d.number, d.public_key, d.revoked + a.disabled, d.signed_in, d.data_key, a.name, a.head,
                (SELECT number FROM settings WHERE name = 'policy')
            FROM devices d JOIN accounts a ON a.number = d.account WHERE d.id = $1
            """
        return try sql.one(query, id) { row in
            Device(
                number: row.integer(0), id: id, publicKey: row.bytes(1), isRevoked: row.flag(2),
                signedInAt: row.time(3), sealedDataKey: row.bytes(4), account: try Name(received: row.bytes(5)),
                head: row.integer(6), policyVersion: row.integer(7))
        }
    }

    /// An ID is only the start of a key, so the whole is compared.
    func device(_ identity: DeviceIdentity) throws -> Device? {
        try device(id: identity.id).flatMap { $0.publicKey == identity.bytes ? $0 : nil }
    }

    /// A device may enrol again, with a new data key, but never in another account or once it is revoked.
    func enroll(_ identity: DeviceIdentity, in account: Account, dataKey: SharedKey, host: String) throws {
        let statement = """
            INSERT INTO devices (id, public_key, account, data_key, host, enrolled, signed_in)
            VALUES ($1, $2, $3, $4, $5, $6, $6)
            ON CONFLICT (id) DO UPDATE SET data_key = $4, host = $5, signed_in = $6
            WHERE devices.public_key = $2 AND devices.account = $3 AND devices.revoked = 0
            """
        let sealed = keys.seal(dataKey.secret, as: .storedDataKey, of: account.name, at: identity.bytes)
        let host = String(decoding: host.utf8.prefix(Limits.Server.hostBytes), as: UTF8.self).inert
        guard try sql.run(statement, identity.id, identity.bytes, account.number, sealed, host, Machine.wallTime) == 1
        else { throw MortiseError(.refused, "Another device has this one's ID.", advice: "Run the command again.") }
    }

    func renewSignIn(of device: Device) throws {
        try sql.run("UPDATE devices SET signed_in = $1 WHERE number = $2", Machine.wallTime, device.number)
    }

    /// False if it was revoked already.
    func revoke(_ device: Device) throws -> Bool {
        _ = try lockAccount(device.account)
        return try sql.run("UPDATE devices SET revoked = 1 WHERE number = $1 AND revoked = 0", device.number) == 1
    }

    func noteCheckIns(_ times: [Int64: Duration]) throws {
        // In order, so that two servers cannot each hold a row that the other waits for.
        try sql.inBatches(
            "INSERT INTO check_ins VALUES", rows: times.sorted { $0.key < $1.key }.map { [$0, $1] },
            "ON CONFLICT (device) DO UPDATE SET time = excluded.time WHERE excluded.time > check_ins.time")
    }

    func devices(of account: Name?) throws -> [DeviceEntry] {
        let query = """
            SELECT d.id, a.name, d.host, d.enrolled, d.signed_in, c.time, d.revoked + a.disabled
            FROM devices d JOIN accounts a ON a.number = d.account LEFT JOIN check_ins c ON c.device = d.number
            WHERE $1 = '' OR a.name = $1 ORDER BY d.number
            """
        return try sql.all(query, account?.text ?? "") { row in
            DeviceEntry(
                id: row.text(0), account: row.text(1), host: row.text(2), enrolledAt: row.time(3),
                signedInAt: row.time(4), lastChecked: max(row.time(4), row.time(5)), isRevoked: row.flag(6))
        }
    }
}

extension Keys {
    func dataKey(of device: Device) throws -> SharedKey {
        try SharedKey(open(device.sealedDataKey, as: .storedDataKey, of: device.account, at: device.publicKey))
    }
}
