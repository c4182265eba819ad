/// Finds, reads and writes records. It lives for one visit to the database.
struct Records {
    let table: RecordTable
    let cipher: RecordCipher
    /// Set while a managed vault only tries a write out.
    var rehearsal: Rehearsal?

    init(_ table: RecordTable, keys: VaultKeys) { (self.table, cipher) = (table, RecordCipher(keys: keys)) }

    var logins: Logins { Logins(table: table.logins, keys: cipher.keys.provider, random: cipher.random) }

    /// Every name that can be read, in order, and how many cannot.
    func names() throws -> (names: [Name], unreadable: Int) {
        var (names, unreadable): ([Name], Int) = ([], 0)
        try table.forEachRow { row in
            if let name = cipher.name(in: row) { names.append(name) } else { unreadable += 1 }
        }
        // Where the index is too damaged to name the rows that a page hides, it may still count them.
        unreadable += max(0, try (table.count() ?? 0) - names.count - unreadable)
        return (names.sorted(), unreadable)
    }

    /// Inserts a record under an ID that no row has, for a caller that adds many and counts them itself.
    func insert(_ record: PlainRecord, row id: Int64) throws { try write(record, row: id) }

    func fieldNames(of name: Name) throws -> [Name] { try head(in: find(name), named: name).fields }

    func value(of field: Name, in name: Name) throws -> Secret {
        let row = try find(name)
        let head = try head(in: row, named: name)
        guard let position = head.fields.firstIndex(of: field) else { throw missing(field, in: head) }
        return try value(at: position, of: head, row: row.id)
    }

    func read(_ name: Name) throws -> PlainRecord {
        let row = try find(name)
        return PlainRecord(storedName: name, values: try values(of: head(in: row, named: name), row: row.id))
    }

    func readIfPresent(_ name: Name) throws -> PlainRecord? { try search(name).map { _ in try read(name) } }

    func set(_ field: Name, in name: Name, to value: Secret, ifAbsent: Bool) throws {
        // Only a promise to replace nothing is worth a pass over every name.
        guard let row = try ifAbsent ? search(name) : table.row(tagged: cipher.tag(of: name)) else {
            return try insert(PlainRecord(storedName: name, values: [field: value]))
        }
        let head = try head(in: row, named: name)
        if ifAbsent, head.fields.contains(field) {
            throw MortiseError(
                .failed, "The record \(name.text.quoted) already has a field \(field.text.quoted).",
                remedy: .advice("It was left as it is."))
        }
        var values = try values(of: head, row: row.id, except: field)
        values[field] = value
        try overwrite(row.id, with: PlainRecord(storedName: name, values: values))
    }

    func insert(_ record: PlainRecord) throws { try write(record, row: table.nextID()) }

    /// Inserts a record, or puts it in the place of the one with its name.
    func replace(_ record: PlainRecord) throws {
        guard let row = try search(record.storedName) else { return try insert(record) }
        try overwrite(row.id, with: record)
    }

    func remove(_ name: Name) throws {
        try table.delete(find(name).id)
        try rehearsal?.note(.recordRemoved(name))
    }

    // These two trust the index, since a sync cannot afford a pass over every name for each that is not there.
    func replaceIfIndexed(_ record: PlainRecord) throws -> Bool {
        try table.row(tagged: cipher.tag(of: record.storedName)).map { try overwrite($0.id, with: record) } != nil
    }

    func removeIfIndexed(_ name: Name) throws -> Bool {
        try table.row(tagged: cipher.tag(of: name)).map { try table.delete($0.id) } != nil
    }

    private func values(of head: RecordHead, row id: Int64, except skipped: Name? = nil) throws -> [Name: Secret] {
        try head.fields.enumerated().reduce(into: [:]) { values, field in
            if field.element != skipped { values[field.element] = try value(at: field.offset, of: head, row: id) }
        }
    }

    private func overwrite(_ id: Int64, with record: PlainRecord) throws {
        try table.deleteParts(of: id)
        try write(record, row: id)
    }

    private func write(_ record: PlainRecord, row id: Int64) throws {
        let fields = record.storedFields
        guard fields.count <= Limits.fieldsPerRecord, fields.reduce(0, { $0 + $1.value.count }) <= Limits.recordBytes
        else {
            throw MortiseError(
                .badInput, "A record holds up to \(Limits.fieldsPerRecord) fields and \(Limits.recordBytes >> 20) MiB.",
                remedy: .advice("Store this value in another record."))
        }
        try rehearsal?.note(.record(record.storedName, fields: record.values))
        // A new key at every write: whoever once had the old one learns nothing that is written from now on.
        let head = try cipher.newHead(name: record.storedName, fields: fields.map { $0.name })
        try table.write(cipher.row(id, holding: head))
        try table.writeValues(fields.map { cipher.seal($0.value, as: $0.name, of: head, row: id) }, of: id)
        for login in logins.rows(of: id, named: record.storedName, fields: fields) { try table.logins.write(login) }
    }

    private func find(_ name: Name) throws -> RecordTable.Row {
        if let row = try search(name) { return row }
        let absence = "There is no record named \(name.text.quoted)"
        guard catalog.seemsToHave(name) else {
            throw MortiseError(.notFound, "\(absence).", remedy: .listRecords)
        }
        throw MortiseError(
            .notFound, "\(absence), but there is such a document.",
            remedy: .treatAsDocument)
    }

    private func search(_ name: Name) throws -> RecordTable.Row? {
        let tag = cipher.tag(of: name)
        func isIt(_ row: RecordTable.Row, isTagged: Bool) -> Bool {
            cipher.name(in: row).map { $0 == name } ?? isTagged
        }
        if let row = try table.row(tagged: tag), isIt(row, isTagged: true) { return row }
        // Damage must not pass for a record that was never there, so a miss is checked against every name.
        var (found, hasLostRows): (RecordTable.Row?, Bool) = (nil, false)
        try table.forEachRow { row in
            hasLostRows = hasLostRows || row.tag.isEmpty
            if found == nil, isIt(row, isTagged: row.tag == tag) { found = row }
        }
        guard found != nil || !hasLostRows else { throw Database.malformed }
        return found
    }

    private func head(in row: RecordTable.Row, named name: Name) throws -> RecordHead {
        guard let head = cipher.head(in: row), head.name == name else {
            throw MortiseError(.damaged, "The record \(name.text.quoted) is damaged.", remedy: .mendRecords)
        }
        return head
    }

    private func value(at position: Int, of head: RecordHead, row id: Int64) throws -> Secret {
        let field = head.fields[position]
        guard let sealed = try table.value(of: id, at: position),
            let value = cipher.open(sealed, as: field, of: head, row: id)
        else {
            throw MortiseError(
                .damaged, "The field \(field.text.quoted) of the record \(head.name.text.quoted) is damaged.",
                remedy: .mendRecords)
        }
        return value
    }

    private func missing(_ field: Name, in head: RecordHead) -> MortiseError {
        let shown = head.fields.prefix(12).map(\.text.quoted) + (head.fields.count > 12 ? ["…"] : [])
        return MortiseError(
            .notFound, "The record \(head.name.text.quoted) has no field \(field.text.quoted).",
            remedy: .advice("Name one that it has: \(shown.joined(separator: ", "))."))
    }
}
