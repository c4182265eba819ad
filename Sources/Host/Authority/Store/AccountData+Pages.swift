import MortiseCore

/// A row of `items`, decrypted.
struct StoredChange {
    let revision: Int64
    let isDocument: Bool
    let isRemoved: Bool
    let isKey: Bool
    /// The revision at which its name was first used.
    let firstRevision: Int64
    /// Both are 0 unless it is, or once was, one of ``SharedItems``' pointers.
    let sourceGroup: Int64
    let sourceRevision: Int64
    let change: Secret
}

extension AccountData {
    /// The page of a sync that follows `position`, and how many changes it has. The account must have been read in the
    /// same transaction. A device of `level` 1 knows no named keys, and is sent none.
    func page(at position: SyncPosition, level: Int) throws -> (page: SyncPage, count: Int) {
        try requireHeads([position.base])
        guard position.after <= account.head else { throw Self.lostChanges }
        var changes = ByteWriter()
        var next = position
        var count = 0
        next.partial = 0
        next.offset = 0
        // Each sync starts with the keys again, since the device may have passed them by before it was upgraded.
        if level > 1, position == SyncPosition(base: position.base) {
            for case let key? in try keyChanges(upTo: position.base) { changes.append(key) }
        }

        while case let items = try items(after: next.after, room: room(after: changes.count)), !items.isEmpty {
            for item in items {
                var isFull = count > 0 && room(after: changes.count) <= 0
                let offset = item.revision == position.partial ? position.offset : 0
                if !isFull, level > 1, offset == 0, -item.sourceRevision > position.base {
                    Change.withdrawn(try Change(item.change).name, isDocument: item.isDocument).write(to: &changes)
                }
                if !isFull, item.isDocument || item.sourceRevision > 0 {
                    switch try item.sourceRevision > 0 ? target(ofPointer: item) : (Change(item.change), self) {
                    case (.document(let name, let size, let upload), let owner)?:
                        guard offset == 0 || offset < size, offset.isMultiple(of: Limits.syncPageBytes) else {
                            throw MortiseError(.badInput, "No part of the document starts there.", advice: "Sync anew.")
                        }
                        var end = offset
                        if count == 0 || size - offset <= room(after: changes.count) {
                            let bytes = try owner.part(of: upload, at: offset, size: size)
                            Change.documentPart(name, size: size, offset: offset, bytes: bytes).write(to: &changes)
                            end = offset + bytes.count
                            count += 1
                        }
                        isFull = end < size
                        if isFull, end > 0 {
                            next.partial = item.revision
                            next.offset = end
                        }
                    case (let change, _)?:
                        change.write(to: &changes)
                        count += 1
                    case nil: break
                    }
                } else if !isFull, level > 1 || !item.isKey {
                    changes.append(item.change)
                    count += 1
                }
                if isFull { return (SyncPage(changes: changes.written, next: next, isLast: false), count) }
                next.after = item.revision
            }
        }
        next.after = account.head
        return (SyncPage(changes: changes.written, next: next, isLast: true), count)
    }

    private func room(after used: Int) -> Int { Limits.syncPageBytes - used }

    /// The next items, enough to roughly fill `room`, and at least one if any is left.
    func items(after: Int64, room: Int) throws -> [StoredChange] {
        guard after < account.head else { return [] }
        // Removals are sent even in a first sync, since a device that never synced can still hold its own writes.
        let range = "FROM items WHERE account = $1 AND revision > $2"
        // Sizes are read first, since PostgreSQL returns a whole result at once and records can be large.
        var last = after
        var left = Int64(max(room, 1))
        let sizes = "SELECT revision, size \(range) ORDER BY revision LIMIT 1024"
        _ = try sql.perform(sizes, [account.number, after]) { row in
            if left > 0 {
                last = row.integer(0)
                left -= max(0, row.integer(1))
            }
        }
        let query = """
            SELECT revision, tag, sealed, is_document, is_removed, first_revision, source_group, source_revision
            \(range) AND revision <= $3 ORDER BY revision
            """
        return try sql.all(query, account.number, after, last) { row in
            StoredChange(
                revision: row.integer(0), isDocument: row.flag(3), isRemoved: row.flag(4),
                isKey: row.blob(1).starts(with: Name.keyTagPrefix), firstRevision: row.integer(5),
                sourceGroup: row.integer(6), sourceRevision: row.integer(7), change: try open(row))
        }
    }
}
