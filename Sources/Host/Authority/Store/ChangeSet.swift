import MortiseCore

/// Changes to apply to one account. If several concern the same item, the last one counts.
struct ChangeSet {
    private struct Item {
        let name: Name
        let tag: [UInt8]
        let encoded: Secret
        let isDocument: Bool
        let isRemoval: Bool
        /// The upload that holds a new document's contents.
        var contents: (upload: [UInt8], size: Int64)?
    }

    private let accountData: AccountData
    /// The number of the device that writes. Only its own uploads can be named.
    private let device: Int64
    private var items: [Item] = []
    private var positions: [[UInt8]: Int] = [:]
    private var room = Limits.Server.itemsPerAccount
    /// Whether the changes bring back the account's own former versions, which may take a shared item's name.
    var isUndo = false

    /// The account need not be locked yet, so that parsing a large write blocks no other.
    init(for accountData: AccountData, by device: Int64) {
        self.accountData = accountData
        self.device = device
    }

    var count: Int { items.count }

    mutating func add(_ change: Change) throws {
        // Repeated items count too, or one write could contain millions.
        room -= 1
        guard room >= 0 else { throw AccountData.full }
        let owner = accountData.account.name
        guard !owner.isOfGroup || change.name.shared(by: owner).bytes.count <= Limits.nameBytes else {
            throw MortiseError(
                .badInput, "The name would have over \(Limits.nameBytes) bytes with shared/GROUP/ before it.",
                advice: "Choose a shorter one.")
        }
        guard !owner.isOfGroup || !change.name.bytes.starts(with: Name.sharedPrefix(of: owner)) else {
            throw MortiseError(
                .badInput, "Members get shared/GROUP/ before each name, so this one would have it twice.",
                advice: "Leave it out here.")
        }
        var stored = change
        var isDocument = false
        var isRemoval = false
        var contents: (upload: [UInt8], size: Int64)?
        switch change {
        case .record: break
        case .recordRemoved: isRemoval = true
        case .documentRemoved:
            isDocument = true
            isRemoval = true
        case .documentPart, .withdrawn: throw ByteReader.malformed
        case .document(let name, let size, let upload):
            let tag = size == 0 ? [] : accountData.tag(ofUpload: upload, by: device)
            stored = .document(name, size: size, upload: tag)
            isDocument = true
            contents = (tag, Int64(size))
        }
        let item = Item(
            name: change.name, tag: accountData.tag(of: change.name, isDocument: isDocument),
            encoded: ByteWriter.secret(stored.write), isDocument: isDocument, isRemoval: isRemoval, contents: contents)
        if let position = positions[item.tag] { return items[position] = item }
        positions[item.tag] = items.count
        items.append(item)
    }

    /// Stores all the changes, or throws. `accountData` must now be locked. Without `seen`, conflicts are not checked.
    ///
    /// What they replace or remove is kept as a former version, as far as `policy` says.
    func apply(to accountData: AccountData, seen: SeenRevisions?, under policy: Policy) throws -> Receipt {
        let sql = accountData.sql
        let account = accountData.account
        if let seen { try accountData.requireHeads(seen.heads) }
        let history = History(accountData: accountData, policy: policy)
        let isAnyShared = items.contains { $0.name.bytes.starts(with: Name.sharedFolder) }
        let groups = try isAnyShared ? accountData.store.memberships(of: account).filter { $0.leftAt == nil } : []
        var head = account.head
        var count = account.items
        var bytes = account.bytes
        var overhead = account.overhead + Quota.rowBytes
        var revision = serialNumber(after: head)
        for start in stride(from: 0, to: items.count, by: 512) {
            let batch = items[start...].prefix(512)
            let present = try accountData.storedItems(tagged: batch.map(\.tag))
            var rows: [[any Bindable]] = []
            var replaced: [[UInt8]] = []
            var removed: [[UInt8]] = []
            var recreated: [[UInt8]] = []
            for item in batch {
                let old = present[item.tag]
                let group = groups.first { item.name.bytes.starts(with: Name.sharedPrefix(of: $0.account.name)) }
                if !isUndo, old?.isRemoved != false, group != nil || old?.isPointer == true { throw readOnly(item) }
                if let old, seen?.contains(old.revision) == false { throw conflict(over: item) }
                guard !item.isRemoval || old?.isRemoved == false else { continue }
                if let (upload, size) = item.contents, size > 0 { try accountData.finishUpload(upload, size: size) }
                let sealed = accountData.seal(item.encoded, tag: item.tag, revision: revision)
                let size = item.contents?.size ?? Int64(sealed.count)
                if item.isRemoval {
                    removed.append(item.tag)
                    // The group may have an item of that name, which the account's own has been hiding.
                    if let group { try sql.run(Self.mergingAgain, account.number, group.account.number) }
                    count -= 1
                } else if let old, !old.isRemoved {
                    // Storing the same record again must not push a real former version out.
                    let isRepeat = old.size == size && isStored(item, in: accountData)
                    // A new revision would also hide from `user readable` that a shared record is still the same.
                    if isRepeat, account.name.isOfGroup { continue }
                    if !isRepeat { replaced.append(item.tag) }
                    bytes += isRepeat ? 0 : size
                } else {
                    if old != nil { recreated.append(item.tag) }
                    count += 1
                    bytes += size
                }
                if old == nil { overhead += Quota.overhead(ofName: item.name, isDocument: item.isDocument) }
                let upload = item.contents?.upload ?? []
                rows.append([
                    account.number, revision, item.tag, item.isDocument, item.isRemoval, size, upload, sealed, revision,
                ])
                head = revision
                revision += 1
            }
            // Versions that expired after a removal must not come back when the name is reused.
            bytes -= try history.expire(recreated, areLive: false)
            try history.keep(replaced, asRemoved: false)
            try history.keep(removed, asRemoved: true)
            bytes -= try history.expire(replaced + removed, areLive: true)
            try sql.inBatches(Self.inserting, rows: rows, Self.replacing)
        }
        guard count <= Limits.Server.itemsPerAccount else { throw AccountData.full }
        if items.contains(where: { !$0.isRemoval }) {
            let size = try bytes > account.bytes ? bytes + accountData.unfinishedBytes() : 0
            try accountData.store.quota.check(growthTo: size, overhead: overhead, in: sql)
        }
        if head != account.head {
            try sql.run("INSERT INTO heads VALUES ($1, $2)", account.number, head)
            try sql.run(
                "UPDATE accounts SET head = $2, items = $3, bytes = $4, overhead = $5 WHERE number = $1",
                account.number,
                head, count, bytes, overhead)
        }
        return Receipt(before: account.head, after: head)
    }

    /// Whether the item is a record that is already stored with the same fields. A damaged one counts as different.
    private func isStored(_ item: Item, in accountData: AccountData) -> Bool {
        guard case .record(_, let fields)? = try? Change(item.encoded),
            let stored = try? accountData.fields(of: item.name)
        else { return false }
        return fields.count == stored.count && fields.allSatisfy { stored[$0]?.matches($1) == true }
    }

    private static let inserting =
        "INSERT INTO items (account, revision, tag, is_document, is_removed, size, upload, sealed, first_revision) VALUES"

    /// An item that takes a pointer's place withdraws the shared one.
    private static let replacing = """
        ON CONFLICT (tag) DO UPDATE SET revision = excluded.revision, is_removed = excluded.is_removed,
            size = excluded.size, upload = excluded.upload, sealed = excluded.sealed,
            source_revision = CASE WHEN items.source_revision > 0 THEN -excluded.revision ELSE items.source_revision END
        """

    private static let mergingAgain =
        "UPDATE members SET merged = 0 WHERE account = $1 AND group_number = $2 AND left_at = 0"

    private func readOnly(_ item: Item) -> MortiseError {
        MortiseError(
            .refused,
            "\(item.name.text.quoted) is in a group's shared folder, which is read-only. Nothing was changed.",
            advice: device == AccountData.administrator
                ? "To change it for the whole group, use --group."
                : "Use a name outside it, or ask the authority's administrator to make the change for the group.")
    }

    private func conflict(over item: Item) -> MortiseError {
        MortiseError(
            .failed,
            "The authority has a newer version of the \(item.isDocument ? "document" : "record") "
                + "\(item.name.text.quoted). Nothing was changed.",
            advice: "Run `mortise sync`, look at it, then try again.")
    }
}

extension AccountData {
    struct StoredItem {
        let revision: Int64
        let isRemoved: Bool
        let size: Int64
        let sourceRevision: Int64

        var isPointer: Bool { sourceRevision > 0 }
    }

    func storedItems(tagged tags: [[UInt8]]) throws -> [[UInt8]: StoredItem] {
        var items: [[UInt8]: StoredItem] = [:]
        guard account.head != 0 else { return items }
        let query = "SELECT tag, revision, is_removed, size, source_revision FROM items WHERE tag IN ("
        try sql.inBatches(query, rows: tags.map { [$0] }, ")") {
            items[$0.blob(0)] = StoredItem(
                revision: $0.integer(1), isRemoved: $0.flag(2), size: $0.integer(3), sourceRevision: $0.integer(4))
        }
        return items
    }
}
