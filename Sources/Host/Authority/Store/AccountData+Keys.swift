import MortiseCore

// Named keys are stored as records, under tags that set them apart.
extension AccountData {
    /// What the tags of this account's keys start with.
    var keyTagPrefix: [UInt8] { Name.keyTagPrefix + account.number.bytes }

    /// The changes that store the present keys, as far as revision `last`. Nil for one that is damaged.
    func keyChanges(upTo last: Int64 = .max) throws -> [Secret?] {
        let query = """
            SELECT revision, tag, sealed FROM items WHERE tag BETWEEN $1 AND $2 AND is_removed = 0 AND revision <= $3
            """
        return try sql.all(query, keyTagPrefix, keyTagPrefix + [UInt8](repeating: 0xff, count: keyBytes), last) {
            try? open($0)
        }
    }

    /// The keys, sorted by name, and how many are too damaged to read.
    func keys() throws -> (sound: [StoredKey], unreadable: Int) {
        let keys = try keyChanges().map { encoded -> StoredKey? in
            guard case .record(let name, let fields)? = try? encoded.map(Change.init) else { return nil }
            return try? StoredKey(named: name, fields: fields)
        }
        return (keys.compactMap(\.self).sorted { $0.name < $1.name }, keys.count { $0 == nil })
    }

    /// The key or, if a device has removed it, its last version for as long as that is kept.
    func key(named name: Name) throws -> StoredKey? {
        if let fields = try fields(of: name) { return try StoredKey(named: name, fields: fields) }
        let history = try store.history(of: account)
        guard case .record(_, let fields)? = try history.versions(of: name, isDocument: false).first.map(history.change)
        else { return nil }
        return try StoredKey(named: name, fields: fields)
    }
}
