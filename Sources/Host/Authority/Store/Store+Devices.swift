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
    let versions: SettingVersions
    /// How often the account has joined or left a group.
    let groupChanges: Int64
    /// Nil if it signs in by single sign-on.
    let password: PasswordVersions?
    /// The account's groups that have policy keys, in order of number.
    var policyGroups: [Int64] = []
    /// Whether a sync would bring shared items, or take some away, that ``head`` does not count yet.
    var isBehindGroups = false

    var policyVersion: Int64 { versions.policy + groupChanges }

    /// Whether the account's password has changed since the device got it. At protocol level 1, a device only gets a
    /// password by enrolling.
    func hasFormerPassword(atLevel level: Int) -> Bool {
        password.map { $0.current != (level > 1 ? $0.ofDataKey : $0.atEnrollment) } == true
    }
}

/// The versions of what a server keeps in memory.
struct SettingVersions {
    fileprivate static let columns =
        "(SELECT number FROM settings WHERE name = 'policy'), (SELECT number FROM settings WHERE name = 'keys')"

    /// It grows with each change to the default policy or to a group's.
    let policy: Int64
    let keys: Int64
}

extension Store {
    func versions() throws -> SettingVersions {
        try sql.one("SELECT " + SettingVersions.columns) { SettingVersions(policy: $0.integer(0), keys: $0.integer(1)) }
            ?? SettingVersions(policy: 0, keys: 0)
    }

    /// Has a row for each group that the account is or was in, or else one row.
    private static let deviceQuery = """
        SELECT d.number, d.public_key, d.revoked + a.disabled, d.signed_in, d.sealed_data_key, a.name, a.head,
            a.group_changes, d.has_password, a.password_version, d.enrolled_version, d.data_key_version, a.number,
            \(SettingVersions.columns), CASE WHEN m.left_at = 0 AND g.policy != '' THEN g.number ELSE 0 END,
            m.merged - CASE WHEN m.left_at = 0 THEN g.head ELSE 0 END
        FROM devices d JOIN accounts a ON a.number = d.account LEFT JOIN members m ON m.account = a.number
            LEFT JOIN accounts g ON g.number = m.group_number
        WHERE d.id = $1
        """

    func device(id: String) throws -> Device? {
        var device: Device?
        _ = try sql.perform(Self.deviceQuery, [id]) { row in
            if device == nil {
                let password = Device.PasswordVersions(
                    current: row.integer(9), atEnrollment: row.integer(10), ofDataKey: row.integer(11))
                device = Device(
                    number: row.integer(0), id: id, publicKey: row.blob(1), isRevoked: row.flag(2),
                    signedInAt: row.time(3), sealedDataKey: row.blob(4), account: Name(stored: row.blob(5)),
                    accountNumber: row.integer(12), head: row.integer(6),
                    versions: SettingVersions(policy: row.integer(13), keys: row.integer(14)),
                    groupChanges: row.integer(7),
                    password: row.flag(8) ? password : nil)
            }
            if row.flag(15) { device?.policyGroups.append(row.integer(15)) }
            if row.flag(16) { device?.isBehindGroups = true }
        }
        device?.policyGroups.sort()
        return device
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
        _ = try account(device.account, locking: true)
        return try sql.run("UPDATE devices SET revoked = 1 WHERE number = $1 AND revoked = 0", device.number) == 1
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
