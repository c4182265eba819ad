/// Writes and searches the copies of logins that are encrypted under the provider key. It lives for one database access.
///
/// A fill runs only this code, which is given no other key and no other table.
struct LoginIndex {
    /// Each address repeats the username and password, so a record's copies stop once they take this many bytes.
    private static let bytesPerRecord = Limits.fieldBytes

    let table: LoginTable
    let keys: ProviderKeys
    var random: RandomPool?

    /// The rows to store for a record: one for each web address among its fields.
    func rows(of record: Int64, named name: Name, fields: [Field]) -> [LoginTable.Row] {
        var rows: [LoginTable.Row] = []
        var bytes = 0
        for (login, rule) in SavedLogin.all(of: name, fields: fields) where bytes < Self.bytesPerRecord {
            guard let label = rule.label(for: login.url) else { continue }
            let row = row(PartID.make(record: record, position: rows.count), holding: login, under: label)
            rows.append(row)
            bytes += row.entry.count
        }
        return rows
    }

    /// The logins that match `page`, whose whole address is `address`.
    ///
    /// Each record appears once, with its closest address.
    func find(for page: Origin, at address: Secret?) throws -> Autofill.Matches {
        var matches = Autofill.Matches()
        var found: [Int64: (closeness: Closeness, id: Int64, login: SavedLogin)] = [:]
        var takenForHTTPS: [Int64: String] = [:]
        for (rule, label) in MatchRule.allCases.flatMap({ rule in rule.labels(for: page).map { (rule, $0) } }) {
            let isWhole = try table.forEachRow(tagged: tag(of: label)) { row in
                guard let login = login(in: row)?.withoutLineEndings else { return matches.hasDamage = true }
                let record = PartID.record(of: row.id)
                // The tag only narrows the search. The address decides, under the current Public Suffix List.
                guard let closeness = rule.closeness(of: login.url, to: page, at: address) else {
                    if rule == .site || rule == .host, login.lacksOnlyScheme(for: page) {
                        takenForHTTPS[record] = login.name
                    }
                    return
                }
                if let best = found[record], (best.closeness, best.id) < (closeness, row.id) { return }
                found[record] = (closeness, row.id, login)
            }
            if !isWhole { matches.hasDamage = true }
        }
        let ranked = found.values.sorted { ($0.closeness, $0.login.storedName) < ($1.closeness, $1.login.storedName) }
        matches.logins = ranked.map(\.login)
        matches.takenForHTTPS = takenForHTTPS.filter { found[$0.key] == nil }.values.sorted()
        return matches
    }

    func row(_ id: Int64, holding login: SavedLogin, under site: [UInt8]) -> LoginTable.Row {
        let tag = tag(of: site)
        let entry = keys.key.sealPadded(in: context(row: id, tag: tag), from: random) { writer in
            writer.bytes(login.storedName.bytes)
            writer.optional(login.username) { $0.secret($1) }
            writer.optional(login.password) { $0.secret($1) }
            writer.secret(login.url)
        }
        return LoginTable.Row(id: id, tag: tag, entry: entry)
    }

    func login(in row: LoginTable.Row) -> SavedLogin? {
        guard let plaintext = keys.key.openPadded(row.entry, in: context(row: row.id, tag: row.tag)) else { return nil }
        return try? ByteReader.decode(plaintext) { reader in
            SavedLogin(
                storedName: Name(stored: try reader.bytes()), username: try reader.optional { try $0.secret() },
                password: try reader.optional { try $0.secret() }, url: try reader.secret())
        }
    }

    func context(row id: Int64, tag: Int64) -> Context {
        var context = keys.generation.context(.login, object: withUnsafeBytes(of: id.bigEndian) { Array($0) })
        context.field = withUnsafeBytes(of: tag.bigEndian) { Array($0) }
        return context
    }

    /// Tags are short, to keep the index small. A collision between two sites only costs a decryption.
    private func tag(of site: [UInt8]) -> Int64 {
        Purpose.siteTag.digest(keys.key, of: site).withUnsafeBytes {
            Int64(bigEndian: $0.loadUnaligned(as: Int64.self))
        }
    }
}

extension SavedLogin {
    /// Whether this login is withheld from an HTTP page of its own site only because its address has no scheme.
    fileprivate func lacksOnlyScheme(for page: Origin) -> Bool {
        guard !page.isSecure, let origin = Origin(saved: url) else { return false }
        return origin.isSecure && !Origin.statesHTTPS(url) && origin.hostCloseness(to: page) != nil
    }
}
