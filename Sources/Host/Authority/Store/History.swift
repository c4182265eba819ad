import MortiseCore

/// One account's former versions of records and documents.
///
/// Each is the row that `items` once had, still sealed to its tag and revision. A document's keeps its upload.
struct History {
    struct Version {
        let tag: [UInt8]
        let revision: Int64
        let isDocument: Bool
        /// When it was replaced or removed.
        let time: Duration
        let wasRemoved: Bool
        let size: Int64
        let upload: [UInt8]
    }

    private static let query = "SELECT tag, revision, is_document, time, was_removed, size, upload FROM versions"

    let accountData: AccountData
    let policy: Policy
    private let now = Machine.wallTime

    private var sql: any SQL { accountData.sql }

    // MARK: Reading

    /// Newest first. Those that have expired are left out, even if no sweep has removed them yet.
    func versions(of name: Name, isDocument: Bool) throws -> [Version] {
        let tag = accountData.tag(of: name, isDocument: isDocument)
        let versions = try stored(under: [tag])[tag] ?? []
        return try Array(
            versions.prefix(keptCount(of: versions, isLive: accountData.has(name, isDocument: isDocument))))
    }

    func change(in version: Version) throws -> Change {
        let query = "SELECT revision, tag, sealed FROM versions WHERE tag = $1 AND revision = $2"
        guard let change = try sql.one(query, version.tag, version.revision, read: { try Change(accountData.open($0)) })
        else {
            throw ByteReader.malformed
        }
        return change
    }

    /// The sorted names of removed items that can be restored, and how many are too damaged to have a readable name.
    func deletedNames(ofDocuments: Bool) throws -> (names: [Name], unreadable: Int) {
        guard policy.keepVersions > 0 else { return ([], 0) }
        let query = """
            SELECT revision, tag, sealed FROM items i WHERE account = $1 AND is_document = $2 AND is_removed = 1
            AND EXISTS (SELECT 1 FROM versions v WHERE v.tag = i.tag AND v.time > $3)
            """
        let names = try sql.all(query, accountData.account.number, ofDocuments, removalCutoff) {
            try? Change(accountData.open($0)).name
        }
        return (names.compactMap { $0 }.filter { !$0.isOfKey }.sorted(), names.count { $0 == nil })
    }

    // MARK: Changing. The account must be locked, and the caller subtracts the freed bytes from its total.

    /// Makes former versions of the live items with these tags, which are about to be replaced or removed.
    func keep(_ tags: [[UInt8]], asRemoved: Bool) throws {
        try sql.inBatches(
            """
            INSERT INTO versions SELECT i.tag, i.revision, i.account, i.is_document, given.column2, given.column3, i.size,
                i.upload, i.sealed FROM (VALUES
            """, rows: tags.map { [$0, now, asRemoved] }, ") AS given JOIN items i ON i.tag = given.column1")
    }

    /// Destroys the versions of these items that the policy does not keep, and returns their size.
    func expire(_ tags: [[UInt8]], areLive: Bool) throws -> Int64 {
        try destroy(stored(under: tags).values.flatMap { $0.dropFirst(keptCount(of: $0, isLive: areLive)) })
    }

    /// Destroys every version of one item, or of all records or all documents. Returns how many, and their size.
    func purge(_ name: Name?, isDocument: Bool) throws -> (count: Int, bytes: Int64) {
        let versions =
            if let name {
                try stored(under: [accountData.tag(of: name, isDocument: isDocument)]).values.flatMap { $0 }
            } else {
                try sql.all(
                    Self.query + " WHERE account = $1 AND is_document = $2", accountData.account.number, isDocument,
                    read: Version.init)
            }
        return (versions.count, try destroy(versions))
    }

    /// A batch of the items that have an expired version.
    fileprivate func itemsToExpire() throws -> [(tag: [UInt8], isLive: Bool)] {
        let query = """
            SELECT v.tag, i.is_removed FROM versions v JOIN items i ON i.tag = v.tag WHERE v.account = $1
            GROUP BY v.tag, i.is_removed, i.is_document
            HAVING count(*) > CASE WHEN i.is_document = 1 THEN $2 ELSE $3 END OR i.is_removed = 1 AND max(v.time) <= $4
            LIMIT 4096
            """
        return try sql.all(
            query, accountData.account.number, policy.keepDocumentVersions, policy.keepVersions, removalCutoff
        ) { ($0.blob(0), !$0.flag(1)) }
    }

    /// What was removed at this time or before has expired.
    private var removalCutoff: Duration { now - .seconds(policy.keepDeletedSeconds) }

    /// How many of one item's versions, newest first, the policy keeps.
    private func keptCount(of versions: [Version], isLive: Bool) -> Int {
        guard isLive || versions.contains(where: { $0.time > removalCutoff }) else { return 0 }
        return versions.first?.isDocument == true ? policy.keepDocumentVersions : policy.keepVersions
    }

    /// The stored versions of each tag, newest first.
    private func stored(under tags: [[UInt8]]) throws -> [[UInt8]: [Version]] {
        var versions: [[UInt8]: [Version]] = [:]
        try sql.inBatches(Self.query + " WHERE tag IN (", rows: tags.map { [$0] }, ")") { row in
            versions[row.blob(0), default: []].append(Version(row))
        }
        return versions.mapValues { $0.sorted { $0.revision > $1.revision } }
    }

    private func destroy(_ versions: [Version]) throws -> Int64 {
        for version in versions {
            try sql.run("DELETE FROM versions WHERE tag = $1 AND revision = $2", version.tag, version.revision)
            try accountData.discardUpload(version.upload)
        }
        return versions.reduce(0) { $0 + $1.size }
    }
}

extension History.Version {
    fileprivate init(_ row: any Row) {
        self.init(
            tag: row.blob(0), revision: row.integer(1), isDocument: row.flag(2), time: row.time(3),
            wasRemoved: row.flag(4), size: row.integer(5), upload: row.blob(6))
    }
}

extension Store {
    func history(of account: Account) throws -> History {
        History(accountData: AccountData(store: self, account: account), policy: try policy(of: account).policy)
    }

    /// Subtracts the size of destroyed versions from a locked account's total.
    func release(bytes: Int64, of account: Account) throws {
        try sql.run("UPDATE accounts SET bytes = bytes - $1 WHERE number = $2", bytes, account.number)
    }

    /// Destroys the former versions that have expired, in short transactions.
    func sweepHistory() throws {
        let owners = "SELECT name FROM accounts a WHERE EXISTS (SELECT 1 FROM versions v WHERE v.account = a.number)"
        for name in try sql.all(owners, read: { Name(stored: $0.blob(0)) }) {
            // Checked without the lock first, so that most accounts never need it.
            while let account = try account(name), try !history(of: account).itemsToExpire().isEmpty {
                try sql.writing {
                    let history = try history(of: lockAccount(name))
                    let items = try history.itemsToExpire()
                    for isLive in [true, false] {
                        let tags = items.filter { $0.isLive == isLive }.map(\.tag)
                        try release(bytes: history.expire(tags, areLive: isLive), of: account)
                    }
                }
            }
        }
    }
}
