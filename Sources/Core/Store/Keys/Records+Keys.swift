extension Records {
    /// The named keys that can be read, sorted by name, and an error if there are others.
    func keys() throws -> (sound: [StoredKey], damage: MortiseError?) {
        var sound: [StoredKey] = []
        var damaged: [Name?] = []
        for row in try table.keyRows() {
            let name = cipher.name(in: row)
            if let name, let key = try? key(in: row, named: name) { sound.append(key) } else { damaged.append(name) }
        }
        let damage = MortiseError(
            damaged: "named key", damaged.compactMap(\.self), andUnnamed: damaged.count { $0 == nil }, "cannot be read",
            remedy: .mendKeys)
        return (sound.sorted { $0.name < $1.name }, damage)
    }

    /// Nil only if there certainly is no such key. Taking damage for absence would have an app make a new one.
    func key(named name: Name) throws -> StoredKey? { try search(name).map { try key(in: $0, named: name) } }

    func store(_ key: StoredKey) throws { try replace(PlainRecord(storedName: key.name, values: key.fields)) }

    func sessionSecrets() throws -> [Name: Secret] {
        let held = try keys().sound.filter { $0.lifetime == .session }
        guard !held.isEmpty else { return [:] }
        let logKeys = try? logKeys
        return held.reduce(into: [:]) { secrets, key in
            secrets[key.name] = SessionKey(secret: key.secret, logToken: logKeys?.seal(key.name.keyName)?.hex).encoded
        }
    }

    private func key(in row: RecordTable.Row, named name: Name) throws -> StoredKey {
        do { return try StoredKey(named: name, fields: read(row, named: name).values) } catch let error as MortiseError
            where error.code == .damaged
        {
            throw MortiseError(damagedKey: name)
        }
    }
}

/// What is held of a key that has the lifetime `session`.
package struct SessionKey {
    package let secret: Secret
    /// Its name for the log, encrypted beforehand, since a screen lock drops the log's keys.
    package let logToken: String?

    fileprivate var encoded: Secret {
        ByteWriter.secret { writer in
            writer.secret(secret)
            writer.optional(logToken) { $0.text($1) }
        }
    }
}

extension VaultContents {
    /// Nil unless the key has the lifetime `session`, and is held. It waits for no disk.
    package func sessionKey(named name: Name) -> SessionKey? {
        lockState.sessionKeys?[name].flatMap { held in
            try? ByteReader.decode(held) {
                SessionKey(secret: try $0.secret(), logToken: try $0.optional { try $0.text() })
            }
        }
    }
}
