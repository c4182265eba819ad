extension Records {
    /// The correct `logins` rows for each record whose stored rows are out of date.
    ///
    /// Format 1 indexed every login by its site, whatever its match rule, and left wildcards out. Damaged records are
    /// skipped.
    func replacementsForStaleLogins() throws -> [Int64: [LoginTable.Row]] {
        let logins = logins
        var replacements: [Int64: [LoginTable.Row]] = [:]
        try table.forEachRow { row in
            guard let head = cipher.head(in: row), head.fields.contains(where: SavedLogin.uses),
                let values = try Database.unlessMalformed({ try table.values(of: row.id) })
            else { return }
            let fields = checkFields(values, of: head, row: row.id).loginFields
            guard !fields.isEmpty else { return }
            let wanted = logins.rows(of: row.id, named: head.name, fields: fields)
            let isCurrent = try table.logins.rows(of: row.id).elementsEqual(wanted) { stored, wanted in
                guard stored.tag == wanted.tag, let address = logins.login(in: stored)?.url else { return false }
                return logins.login(in: wanted)?.url.matches(address) == true
            }
            if !isCurrent { replacements[row.id] = wanted }
        }
        return replacements
    }
}

extension Storage {
    /// Reindexes autofill's copies under the current rules, in one commit. It writes nothing if all are up to date.
    func refileStaleLogins(with keys: VaultKeys) throws {
        let replacements = try Records(store.records, keys: keys).replacementsForStaleLogins()
        guard !replacements.isEmpty else { return }
        try store.commit(expecting: keys.generation.keyID, writing: nil) { table in
            for (record, rows) in replacements {
                try table.logins.deleteRows(of: record)
                try rows.forEach(table.logins.write)
            }
        }
    }
}
