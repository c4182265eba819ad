import MortiseCore
import MortiseWire

/// One account's records and documents. No method can reach another account's.
///
/// Each is stored as the last ``Change`` to it, sealed, and is found by a tag of its account and name.
struct AccountData {
    /// The device number for uploads and writes by a command. Real devices are numbered from 1.
    static let administrator: Int64 = 0
    private static let paddingBytes = 32

    let store: Store
    let account: Account

    var sql: any SQL { store.sql }

    func tag(of name: Name, isDocument: Bool) -> [UInt8] {
        let digest = store.keys.tag(isDocument ? .documentTag : .nameTag, account.name.bytes, name.bytes)
        return name.isOfKey ? keyTagPrefix + digest : digest
    }

    /// Encrypts a change, padded so that it reveals only the rough length of a password.
    func seal(_ change: Secret, tag: [UInt8], revision: Int64) -> [UInt8] {
        let padded = ByteWriter.secret { writer in
            writer.secret(change)
            writer.append([UInt8](repeating: 0, count: -writer.count & (Self.paddingBytes - 1)))
        }
        return store.keys.seal(padded, as: .storedChange, of: account.name, at: tag, revision.bytes)
    }

    /// The encoded change in a row that starts with revision, tag and sealed.
    func open(_ row: any Row) throws -> Secret {
        var reader = ByteReader(
            try store.keys.open(
                row.blob(2), as: .storedChange, of: account.name, at: row.blob(1), row.integer(0).bytes))
        return try reader.secret()
    }

    func fields(of name: Name) throws -> [Name: Secret]? {
        let query = "SELECT revision, tag, sealed FROM items WHERE tag = $1"
        let change = try sql.one(query, tag(of: name, isDocument: false)) { try Change(open($0)) }
        guard case .record(_, let fields) = change else { return nil }
        return fields
    }

    func has(_ name: Name, isDocument: Bool) throws -> Bool {
        let query = "SELECT is_removed FROM items WHERE tag = $1"
        return try sql.one(query, tag(of: name, isDocument: isDocument)) { $0.flag(0) } == false
    }

    /// The sorted names of records or documents, and how many are too damaged to have a readable name.
    func names(ofDocuments: Bool) throws -> (names: [Name], unreadable: Int) {
        let query = """
            SELECT revision, tag, sealed FROM items WHERE account = $1 AND revision > $2 AND is_document = $3
            AND is_removed = 0 ORDER BY revision LIMIT 256
            """
        var names: [Name?] = []
        var after: Int64 = 0
        while true {
            let rows = try sql.all(query, account.number, after, ofDocuments) {
                (revision: $0.integer(0), name: try? Change(open($0)).name)
            }
            guard let last = rows.last else { break }
            names += rows.map(\.name)
            after = last.revision
        }
        return (names.compactMap { $0 }.filter { !$0.isOfKey }.sorted(), names.count { $0 == nil })
    }

    /// Throws unless each of `heads` was once the account's latest revision.
    func requireHeads(_ heads: [Int64]) throws {
        guard try store.hasHad(heads: heads, in: account.number) else { throw Self.lostChanges }
    }

    static let full = MortiseError(
        .refused,
        "An account holds up to \(Limits.Server.itemsPerAccount) records and documents, "
            + "and \(Limits.Server.bytesPerAccount >> 30) GiB with their former versions.",
        advice: "Remove some, and have the authority's administrator run `doc purge` or `record purge`.")

    static let lostChanges = MortiseError(
        .failed, "The authority has lost changes that this device has seen.",
        advice: Remedy.saveThenReset.hint)
}

extension AccountData: ImportTarget {
    var fingerprintKey: Secret { Secret(copying: store.keys.tag(.importFingerprint)) }

    func roughCount() throws -> Int {
        try sql.one("SELECT count(*) FROM items WHERE account = $1", account.number) { Int($0.integer(0)) } ?? 0
    }

    func names() throws -> (names: [Name], unreadable: Int) { try names(ofDocuments: false) }

    func hasTag(of name: Name) throws -> Bool { try has(name, isDocument: false) }

    func read(_ name: Name) throws -> PlainRecord { PlainRecord(storedName: name, values: try fields(of: name) ?? [:]) }
}

extension Change {
    init(_ encoded: Secret) throws { self = try ByteReader.decode(encoded, Change.init(from:)) }

    var name: Name {
        switch self {
        case .record(let name, _), .recordRemoved(let name), .documentPart(let name, _, _, _),
            .document(let name, _, _), .documentRemoved(let name), .withdrawn(let name, _):
            name
        }
    }
}
