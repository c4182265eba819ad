import MortiseCore

/// Makes a group's items appear in its members' accounts, though each is stored once.
///
/// A member's account gets a *pointer* to each: a row of `items` that reads as a removal, and names the group's
/// revision that a sync sends in its place. Pointers are made when the member next syncs, so sharing costs the same
/// with any number of members. The negative of a revision in that column says that the item was *withdrawn* then.
struct SharedItems {
    /// The account must be locked.
    let accountData: AccountData

    private var sql: any SQL { accountData.sql }
    private var person: Account { accountData.account }

    /// Makes or withdraws a batch of pointers. Returns whether there may be more to do, which is only after a change.
    func catchUp() throws -> Bool {
        for membership in try accountData.store.memberships(of: person) where membership.isBehind {
            if try membership.leftAt == nil ? merge(membership) : withdraw(from: membership.account) { return true }
        }
        return false
    }

    private typealias Pointer = (removal: Change, tag: [UInt8], source: Int64?)

    private func merge(_ membership: GroupMembership) throws -> Bool {
        let group = membership.account
        let shared = AccountData(store: accountData.store, account: group)
        var merged = membership.merged
        var pointers: [Pointer] = []
        while pointers.isEmpty, case let items = try shared.items(after: merged, room: Limits.syncPageBytes),
            let last = items.last
        {
            let names = try items.map { try Change($0.change).name.shared(by: group.name) }
            let tags = zip(items, names).map { accountData.tag(of: $1, isDocument: $0.isDocument) }
            let present = try accountData.storedItems(tagged: tags)
            for (item, (name, tag)) in zip(items, zip(names, tags)) {
                let old = present[tag]
                // The account's own item keeps its name. A removal matters only if the item was ever pointed to.
                guard old?.isRemoved != false, old?.sourceRevision != item.revision,
                    !item.isRemoved || old?.isPointer == true
                else { continue }
                pointers.append((item.isDocument ? .documentRemoved(name) : .recordRemoved(name), tag, item.revision))
            }
            merged = last.revision
        }
        try store(pointers, to: group)
        try sql.run(
            "UPDATE members SET merged = $1 WHERE account = $2 AND group_number = $3 AND left_at = 0",
            merged, person.number, group.number)
        return !pointers.isEmpty
    }

    private func withdraw(from group: Account) throws -> Bool {
        let query = """
            SELECT revision, tag, sealed FROM items WHERE account = $1 AND source_group = $2 AND source_revision > 0
            LIMIT 1024
            """
        let pointers: [Pointer] = try sql.all(query, person.number, group.number) {
            (try Change(accountData.open($0)), $0.blob(1), nil)
        }
        try store(pointers, to: group)
        guard pointers.isEmpty else { return true }
        try sql.run(
            "UPDATE members SET merged = 0 WHERE account = $1 AND group_number = $2", person.number, group.number)
        return false
    }

    /// A pointer with no source is withdrawn.
    private func store(_ pointers: [Pointer], to group: Account) throws {
        guard !pointers.isEmpty else { return }
        let first = serialNumber(after: person.head)
        let rows: [[any Bindable]] = zip(first..., pointers).map { revision, pointer in
            let sealed = accountData.seal(
                ByteWriter.secret(pointer.removal.write), tag: pointer.tag, revision: revision)
            return [
                person.number, revision, pointer.tag, pointer.removal.isOfDocument, true, sealed.count, [UInt8](),
                sealed, group.number, pointer.source ?? -revision,
            ]
        }
        try sql.inBatches(
            """
            INSERT INTO items (account, revision, tag, is_document, is_removed, size, upload, sealed, source_group,
                source_revision) VALUES
            """, rows: rows,
            """
            ON CONFLICT (tag) DO UPDATE SET revision = excluded.revision, sealed = excluded.sealed,
                source_group = excluded.source_group, source_revision = excluded.source_revision
            """)
        let head = first + Int64(pointers.count) - 1
        try sql.run("INSERT INTO heads VALUES ($1, $2)", person.number, head)
        try sql.run("UPDATE accounts SET head = $2 WHERE number = $1", person.number, head)
    }
}

extension AccountData {
    /// The change that a pointer stands for, and the data that holds its contents.
    ///
    /// Nil if the person has left the group or the item has changed again. The account is then behind, and a later
    /// page or sync has the news.
    func target(ofPointer item: StoredChange) throws -> (change: Change, owner: AccountData)? {
        let owner = """
            SELECT \(Account.columns) FROM members m JOIN accounts ON number = m.group_number
            WHERE m.account = $1 AND m.group_number = $2 AND left_at = 0
            """
        guard let group = try sql.one(owner, account.number, item.sourceGroup, read: Account.init) else { return nil }
        let shared = AccountData(store: store, account: group)
        let query = "SELECT revision, tag, sealed FROM items WHERE account = $1 AND revision = $2"
        return try sql.one(query, group.number, item.sourceRevision) { try Change(shared.open($0)) }
            .map { ($0.renamed(to: $0.name.shared(by: group.name)), shared) }
    }
}

extension Name {
    static let sharedFolder = Array("shared/".utf8)

    /// What members call the item that `group` has under this name.
    func shared(by group: Name) -> Name { Name(stored: Self.sharedPrefix(of: group) + bytes) }

    static func sharedPrefix(of group: Name) -> [UInt8] { sharedFolder + group.ownName.bytes + "/".utf8 }
}

extension Change {
    var isOfDocument: Bool {
        switch self {
        case .record, .recordRemoved: false
        case .document, .documentPart, .documentRemoved: true
        case .withdrawn(_, let isDocument): isDocument
        }
    }

    fileprivate func renamed(to name: Name) -> Change {
        switch self {
        case .record(_, let fields): .record(name, fields: fields)
        case .recordRemoved: .recordRemoved(name)
        case .document(_, let size, let upload): .document(name, size: size, upload: upload)
        case .documentPart(_, let size, let offset, let bytes):
            .documentPart(name, size: size, offset: offset, bytes: bytes)
        case .documentRemoved: .documentRemoved(name)
        case .withdrawn(_, let isDocument): .withdrawn(name, isDocument: isDocument)
        }
    }
}
