import MortiseCore

extension Store {
    /// The keys that the database has now. Throws `damaged` if it is under another secret.
    static func keys(in sql: any SQL, secret: Secret) throws -> Keys {
        var keys = try Keys(secret: secret)
        let (version, stored) = try sql.setting("keys")
        try keys.load(stored, version: version)
        return keys
    }

    /// Changes the keys in one transaction, which `body` may add to. Returns the new ones.
    func changingKeys(_ body: (inout Keys) throws -> Void) throws -> Keys {
        try sql.writing {
            guard try sql.setting("keys", locking: true).number == keys.version else {
                throw MortiseError(.failed, "Another command has just changed the keys.", advice: "Run `key list`.")
            }
            var changed = keys
            try body(&changed)
            try sql.set("keys", number: serialNumber(after: keys.version), value: changed.stored)
            return changed
        }
    }

    /// Throws if the secret has been replaced since these keys were loaded, so that nothing is sealed under the old one.
    func checkSecret() throws {
        guard try sql.setting("schema").value != keys.fingerprint else { return }
        throw MortiseError(.unavailable, "The authority's secret has just been replaced.", advice: "Try again.")
    }

    /// How many devices that are not revoked last used each signing key, by its number.
    func deviceCountsByKey() throws -> [Int: Int] {
        let query = """
            SELECT coalesce(c.signing_key, 1), count(*) FROM devices d LEFT JOIN check_ins c ON c.device = d.number
            WHERE d.revoked = 0 GROUP BY 1
            """
        return Dictionary(uniqueKeysWithValues: try sql.all(query) { (Int($0.integer(0)), Int($0.integer(1))) })
    }

    func deviceCountOnOlderKeys() throws -> Int {
        try deviceCountsByKey().filter { $0.key < keys.newest.number }.values.reduce(0, +)
    }
}
