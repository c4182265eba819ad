/// Finds, reads and writes records. It lives for one database access.
package struct Records {
    package let table: RecordTable
    package let cipher: RecordCipher
    package let history: History
    /// Set during the trial run of a managed vault's write.
    package var changeRecorder: ChangeRecorder?

    package init(_ table: RecordTable, keys: VaultKeys, retention: Retention = Retention()) {
        self.table = table
        cipher = RecordCipher(keys: keys)
        history = History(table, retention: retention)
    }

    package var catalog: DocumentCatalog {
        DocumentCatalog(table: table.documents, keys: cipher.keys, history: history)
    }

    var logins: LoginIndex { LoginIndex(table: table.logins, keys: cipher.keys.provider, random: cipher.random) }

    var logKeys: LogKeys { get throws { try LogKeys(in: table.notes, keys: cipher.keys) } }

    /// Every name of a record that can be read, in order, and how many cannot.
    package func names() throws -> (names: [Name], unreadable: Int) {
        var names: [Name] = []
        var unreadable = 0
        try table.forEachRow { row in
            if let name = cipher.name(in: row) { names.append(name) } else { unreadable += 1 }
        }
        // An index that is too damaged to name hidden rows may still count them.
        unreadable += max(0, try (table.count() ?? 0) - names.count - unreadable)
        names.removeAll(where: \.isOfKey)
        return (names.sorted(), unreadable)
    }

    func fieldNames(of name: Name) throws -> [Name] { try head(in: find(name), named: name).fields }

    package func value(of field: Name, in name: Name) throws -> Secret {
        try value(of: field, in: find(name), named: name)
    }

    package func value(of field: Name, in row: RecordTable.Row, named name: Name) throws -> Secret {
        let head = try head(in: row, named: name)
        guard let position = head.fields.firstIndex(of: field) else { throw missing(field, in: head) }
        return try value(at: position, of: head, row: row.id)
    }

    package func read(_ name: Name) throws -> PlainRecord { try read(find(name), named: name) }

    package func read(_ row: RecordTable.Row, named name: Name) throws -> PlainRecord {
        PlainRecord(storedName: name, values: try values(of: head(in: row, named: name), row: row.id))
    }

    func readIfPresent(_ name: Name) throws -> PlainRecord? { try search(name).map { _ in try read(name) } }

    func set(_ field: Name, in name: Name, to value: Secret, ifAbsent: Bool) throws {
        // A full scan after a miss is only worth its cost when the caller asks to replace nothing.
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
        try overwrite(row, with: PlainRecord(storedName: name, values: values), row: table.nextID())
    }

    package func insert(_ record: PlainRecord) throws { try insert(record, row: table.nextID()) }

    /// Inserts a record, or puts it in the place of the one with its name.
    func replace(_ record: PlainRecord) throws {
        guard let row = try search(record.storedName) else { return try insert(record) }
        try overwrite(row, with: record, row: table.nextID())
    }

    package func remove(_ name: Name) throws {
        try retire(find(name), named: name, as: .removed)
        try changeRecorder?.note(.recordRemoved(name))
    }

    package func remove(_ field: Name, from name: Name) throws {
        let row = try find(name)
        let head = try head(in: row, named: name)
        guard head.fields.contains(field) else { throw missing(field, in: head) }
        let rest = try values(of: head, row: row.id, except: field)
        guard !rest.isEmpty else { return try remove(name) }
        try overwrite(row, with: PlainRecord(storedName: name, values: rest), row: table.nextID())
    }

    // These two trust the index, since a sync cannot afford a full scan for each name that is missing.
    package func replaceIfIndexed(_ record: PlainRecord, row id: Int64) throws -> Bool {
        try table.row(tagged: cipher.tag(of: record.storedName)).map { try overwrite($0, with: record, row: id) } != nil
    }

    package func removeIfIndexed(_ name: Name) throws -> Bool {
        try table.row(tagged: cipher.tag(of: name)).map { try retire($0, named: name, as: .removed) } != nil
    }

    private func values(of head: RecordHead, row id: Int64, except skipped: Name? = nil) throws -> [Name: Secret] {
        try head.fields.enumerated().reduce(into: [:]) { values, field in
            if field.element != skipped { values[field.element] = try value(at: field.offset, of: head, row: id) }
        }
    }

    /// The new version gets an ID that no row has, since the old one's values stay where they are.
    private func overwrite(_ old: RecordTable.Row, with record: PlainRecord, row id: Int64) throws {
        try retire(old, named: record.storedName, as: .replaced, unless: record)
        try insert(record, row: id)
    }

    /// Moves a row to the history. A row that equals `same` is dropped, so that repeated writes do not push real
    /// versions out.
    private func retire(
        _ row: RecordTable.Row, named name: Name, as ending: HistoryTable.Ending, unless same: PlainRecord? = nil
    )
        throws
    {
        var values = try Database.unlessMalformed { try table.values(of: row.id) } ?? []
        let fields = cipher.head(in: row).flatMap { cipher.open(values, of: $0, row: row.id) }
        try table.deleteRow(row.id)
        if let fields, same?.has(fields) == true { return try table.deleteValues(of: row.id) }
        if values.isEmpty, PartID.records ~= row.id {
            values = RecordTable.noValues
            try table.writeValues(values, of: row.id)
        }
        var former = row
        former.tag = cipher.tag(of: name)
        // Without its checksum, a damaged version that was replaced or removed does not make later backups partial.
        former.checksum = fields.map { _ in Checksum.ofRecord(row.id, head: row.key, values: values) }
        if fields == nil { try table.lineage.forget() }
        try history.keep(.record(former), as: ending)
    }

    /// Inserts a record under an unused ID. A caller that adds many records counts the IDs itself.
    package func insert(_ record: PlainRecord, row id: Int64) throws {
        let fields = record.storedFields
        guard fields.count <= Limits.fieldsPerRecord, fields.reduce(0, { $0 + $1.value.count }) <= Limits.recordBytes
        else {
            throw MortiseError(
                .badInput, "A record holds up to \(Limits.fieldsPerRecord) fields and \(Limits.recordBytes >> 20) MiB.",
                remedy: .advice("Store this value in another record."))
        }
        try changeRecorder?.note(.record(record.storedName, fields: record.values))
        try store(record, row: id)
    }

    /// Encrypts and writes a record that is known to be within the limits.
    package func store(_ record: PlainRecord, row id: Int64) throws {
        let (row, values) = try cipher.seal(record, row: id)
        try table.write(row)
        try table.writeValues(values, of: id)
        for login in logins.rows(of: id, named: record.storedName, fields: record.storedFields) {
            try table.logins.write(login)
        }
    }

    func find(_ name: Name) throws -> RecordTable.Row {
        if let row = try search(name) { return row }
        let absence = "There is no record named \(name.text.quoted)"
        guard catalog.hasOrHad(name) else {
            throw MortiseError(.notFound, "\(absence).", remedy: .listRecords)
        }
        throw MortiseError(.notFound, "\(absence), but there is or was such a document.", remedy: .treatAsDocument)
    }

    func search(_ name: Name) throws -> RecordTable.Row? {
        let tag = cipher.tag(of: name)
        func isIt(_ row: RecordTable.Row, isTagged: Bool) -> Bool {
            cipher.name(in: row).map { $0 == name } ?? isTagged
        }
        if let row = try table.row(tagged: tag), isIt(row, isTagged: true) { return row }
        // Damage must not look like a record that never existed, so after a miss every name is checked.
        var found: RecordTable.Row?
        var hasLostRows = false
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
