// Named keys: random keys that other programs encrypt their own data with.
extension UnlockedVault {
    /// Makes 32 random bytes, which stay the same through every rotation, recovery and restore.
    ///
    /// A name is 1 to 255 bytes of text. Throws `failed`, with the cause `keyExists`, if it is taken. A managed vault
    /// must reach its authority, which has the key before this returns.
    public func createKey(named name: String, lifetime: KeyLifetime = .unlocked) throws {
        let key = StoredKey(named: try Name(ofKey: name), lifetime: lifetime)
        guard try addIfAbsent(key).secret.matches(key.secret) else {
            throw MortiseError(
                .failed, "There is a key named \(name.quoted) already, and it was left as it is.", remedy: .listKeys,
                cause: .keyExists)
        }
    }

    /// The 32 bytes of a key. Throws `notFound` if there is none, and `inputNeeded` if its lifetime is `fresh`.
    public func key(named name: String) throws -> Secret {
        let key = try storedKey(named: Name(ofKey: name))
        guard key.lifetime != .fresh else { throw MortiseError(needingWayFor: key.name) }
        return key.secret
    }

    /// The keys, sorted by name. Throws `damaged` if any cannot be read.
    public func keys() throws -> [NamedKey] {
        let (keys, damage) = try storedKeys()
        if let damage { throw damage }
        return keys.map(\.entry)
    }

    package func storedKeys() throws -> (sound: [StoredKey], damage: MortiseError?) { try reading { try $0.keys() } }

    package func storedKey(named name: Name) throws -> StoredKey {
        guard let key = try storedKeyIfPresent(named: name) else { throw MortiseError(noKey: name) }
        return key
    }

    package func storedKeyIfPresent(named name: Name) throws -> StoredKey? { try reading { try $0.key(named: name) } }

    /// The names of removed keys that can be brought back, sorted.
    package func deletedKeyNames() throws -> [String] {
        try readingHistory { records in
            try records.removals().compactMap { $0.record.flatMap(records.cipher.name) }.filter(\.isOfKey).sorted()
        }.map(\.keyName)
    }

    /// Stores `key` unless there is one of its name. Returns the key that the vault then has.
    package func addIfAbsent(_ key: StoredKey) throws -> StoredKey {
        try catchUpOnKeys()
        var present: StoredKey?
        try storing { records in
            present = try records.key(named: key.name)
            guard present == nil else { return }
            guard try records.table.keyCount() < Limits.namedKeys else {
                throw MortiseError(
                    .refused, "The vault has \(Limits.namedKeys) named keys, which is the most.",
                    remedy: .advice("Remove one that is no longer needed."))
            }
            try records.store(key)
        }
        try contents.unlocker.reloadSessionKeys(under: lease)
        return present ?? key
    }

    /// Records what a key encrypts, or with nil that it no longer does.
    package func setUse(ofKey name: Name, to use: StoredKey.Dependent?) throws {
        try storing { records in
            guard var key = try records.key(named: name), key.use != use else { return }
            key.use = use
            try records.store(key)
        }
    }

    package func removeKey(_ name: Name) throws {
        try writing(.essential) { records in
            guard try records.search(name) != nil else { throw MortiseError(noKey: name) }
            try records.remove(name)
        }
        try contents.unlocker.reloadSessionKeys(under: lease)
    }

    /// Brings back a former version of the key. The first is the one before its last change.
    package func undoKey(_ name: Name, previous: Int) throws {
        do { try Record(vault: self, name: name).undo(previous: previous) } catch let error as MortiseError
            where error.code == .notFound
        {
            throw MortiseError(
                .notFound, "No such former version of a key \(name.keyName.quoted) is kept.", remedy: .listKeys)
        }
        try contents.unlocker.reloadSessionKeys(under: lease)
    }

    /// Syncs a managed vault, since another device may have made a key of the same name.
    private func catchUpOnKeys() throws {
        guard upstream != nil else { return }
        do { try sync() } catch let error as MortiseError where error.code == .unavailable {
            throw error.explained(before: "A managed vault makes a key only when its authority can keep it.")
        }
        guard try contents.headers.membership().grant.details != nil else {
            throw MortiseError(
                .unavailable, "The authority is too old to keep named keys.",
                remedy: .advice("Ask its administrator to upgrade it."))
        }
    }
}

extension MortiseError {
    init(noKey name: Name) {
        self.init(.notFound, "There is no key named \(name.keyName.quoted).", remedy: .listKeys)
    }

    package init(needingWayFor name: Name) {
        self.init(.inputNeeded, "The key \(name.keyName.quoted) is given only just after a factor has been checked.")
    }
}
