import MortiseCore

/// Everything that a check-in needs about a device, read in one query.
struct Device {
    /// Versions of the account's password.
    struct PasswordVersions {
        let current: Int64
        let atEnrollment: Int64
        /// The one with which the device got its data key.
        let ofDataKey: Int64
    }

    /// Ends a request wherever it turns out that its device is revoked.
    struct Revoked: Error {}

    let number: Int64
    let id: String
    let publicKey: [UInt8]
    let isRevoked: Bool
    let signedInAt: Duration
    let sealedDataKey: [UInt8]
    let account: Name
    let accountNumber: Int64
    let head: Int64
    let policyVersion: Int64
    /// Nil if it signs in by single sign-on.
    let password: PasswordVersions?

    /// Whether the account's password has changed since the device got it. At protocol level 1, a device only gets a
    /// password by enrolling.
    func hasFormerPassword(atLevel level: Int) -> Bool {
        password.map { $0.current != (level > 1 ? $0.ofDataKey : $0.atEnrollment) } == true
    }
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
            SELECT d.number, d.public_key, d.revoked + a.disabled, d.signed_in, d.sealed_data_key, a.name, a.head,
                (SELECT number FROM settings WHERE name = 'policy'), d.has_password, a.password_version,
                d.enrolled_version, d.data_key_version, a.number
            FROM devices d JOIN accounts a ON a.number = d.account WHERE d.id = $1
            """
        return try sql.one(query, id) { row in
            let versions = Device.PasswordVersions(
                current: row.integer(9), atEnrollment: row.integer(10), ofDataKey: row.integer(11))
            return Device(
                number: row.integer(0), id: id, publicKey: row.blob(1), isRevoked: row.flag(2),
                signedInAt: row.time(3), sealedDataKey: row.blob(4), account: try Name(received: row.blob(5)),
                accountNumber: row.integer(12), head: row.integer(6), policyVersion: row.integer(7),
                password: row.flag(8) ? versions : nil)
        }
    }

    func device(unlessRevoked identity: DeviceIdentity) throws -> Device? {
        // An ID is only a prefix of the public key, so the whole key is compared too.
        guard let device = try device(id: identity.id), device.publicKey == identity.bytes else { return nil }
        guard !device.isRevoked else { throw Device.Revoked() }
        return device
    }

    /// A device may enrol again, with a new data key, but never in another account or once it is revoked.
    func enroll(
        _ identity: DeviceIdentity, in account: Account, by method: Policy.SignIn, dataKey: SharedKey, host: String
    ) throws {
        let statement = """
            INSERT INTO devices (id, public_key, account, sealed_data_key, host, enrolled, signed_in, has_password,
                enrolled_version, data_key_version)
            VALUES ($1, $2, $3, $4, $5, $6, $6, $7, $8, $8)
            ON CONFLICT (id) DO UPDATE SET sealed_data_key = $4, host = $5, signed_in = $6, has_password = $7,
                enrolled_version = $8, data_key_version = $8
            WHERE devices.public_key = $2 AND devices.account = $3 AND devices.revoked = 0
            """
        let sealed = keys.seal(dataKey.secret, as: .storedDataKey, of: account.name, at: identity.bytes)
        let host = String(decoding: host.utf8.prefix(Limits.Server.hostBytes), as: UTF8.self).inert
        let changed = try sql.run(
            statement, identity.id, identity.bytes, account.number, sealed, host, Machine.wallTime, method == .password,
            account.passwordVersion)
        guard changed == 1 else {
            throw MortiseError(.refused, "Another device has this one's ID.", advice: "Run the command again.")
        }
    }

    func renewSignIn(of device: Device, by method: Policy.SignIn) throws {
        try sql.run(
            "UPDATE devices SET signed_in = $1, has_password = $2 WHERE number = $3", Machine.wallTime,
            method == .password, device.number)
    }

    /// Gives a device the data key that goes with the account's present password.
    func replaceDataKey(of device: Device, in account: Account, with key: SharedKey) throws {
        let sealed = keys.seal(key.secret, as: .storedDataKey, of: account.name, at: device.publicKey)
        try sql.run(
            "UPDATE devices SET sealed_data_key = $1, data_key_version = $2 WHERE number = $3", sealed,
            account.passwordVersion, device.number)
    }

    /// Revokes a device. Returns false if it was revoked already.
    func revoke(_ device: Device) throws -> Bool {
        _ = try lockAccount(device.account)
        return try sql.run("UPDATE devices SET revoked = 1 WHERE number = $1 AND revoked = 0", device.number) == 1
    }

    static func noteCheckIns(_ times: [Int64: Duration], in sql: any SQL) throws {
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

    /// The seed of the key pair to which a device's vault seals its account key while it has this version of the password.
    func escrowSeed(of device: Device, passwordVersion: Int64) -> Secret {
        secret(.escrowSeed, [device.publicKey, passwordVersion.bytes])
    }
}
