/// What the account key wraps for one record: the record's own key, its name, and the names of its fields.
struct RecordHead {
    var key = RecordKey()
    var keyID = [UInt8].random(count: identifierBytes)
    var name: Name
    /// In the order of their rows, so a missing row is detected.
    var fields: [Name]
}

/// Encrypts and decrypts the parts of records under one generation of keys.
package struct RecordCipher {
    package let keys: VaultKeys
    let random = RandomPool()

    package func tag(of name: Name) -> [UInt8] {
        let digest = Purpose.nameTag.digest(keys.index, of: name.bytes)
        return name.isOfKey ? Name.keyTagPrefix + digest : digest
    }

    /// A row with the tag and sealed name for `name`. `key` is stored as given.
    func row(_ id: Int64, named name: Name, key: [UInt8]) -> RecordTable.Row {
        let sealed = keys.names.sealPadded(in: context(.recordName, row: id), from: random) { $0.append(name.bytes) }
        return RecordTable.Row(id: id, tag: tag(of: name), name: sealed, key: key)
    }

    func row(_ id: Int64, holding head: RecordHead) -> RecordTable.Row {
        let key = keys.account.sealPadded(in: context(.recordKey, row: id), from: random) { writer in
            writer.secret(head.key.secret)
            writer.bytes(head.keyID)
            writer.bytes(head.name.bytes)
            writer.list(head.fields) { $0.bytes($1.bytes) }
        }
        return row(id, named: head.name, key: key)
    }

    /// The row's name from the index or, if that copy is damaged, from its head.
    func name(in row: RecordTable.Row) -> Name? {
        let name = keys.names.openPadded(row.name, in: context(.recordName, row: row.id))
        return name?.withExposedBytes { Name(stored: Array($0)) } ?? head(in: row)?.name
    }

    func head(in row: RecordTable.Row) -> RecordHead? {
        guard let plaintext = keys.account.openPadded(row.key, in: context(.recordKey, row: row.id)) else { return nil }
        return try? ByteReader.decode(plaintext) { reader in
            RecordHead(
                key: try RecordKey(reader.secret()), keyID: try reader.bytes(), name: Name(stored: try reader.bytes()),
                fields: try reader.list { Name(stored: try $0.bytes()) })
        }
    }

    func seal(_ value: Secret, as field: Name, of head: RecordHead, row id: Int64) -> [UInt8] {
        head.key.sealPadded(value, in: context(field, of: head, row: id), from: random)
    }

    func open(_ sealed: [UInt8], as field: Name, of head: RecordHead, row id: Int64) -> Secret? {
        head.key.openPadded(sealed, in: context(field, of: head, row: id))
    }

    /// Encrypts a record under a new key, so that someone who had an old key cannot read later writes.
    func seal(_ record: PlainRecord, row id: Int64) throws -> (row: RecordTable.Row, values: [[UInt8]]) {
        let head = RecordHead(
            key: try RecordKey(random.secret(count: keyBytes)), keyID: random.bytes(count: identifierBytes),
            name: record.storedName, fields: record.storedFields.map { $0.name })
        let values = record.storedFields.map { seal($0.value, as: $0.name, of: head, row: id) }
        var row = row(id, holding: head)
        row.checksum = Checksum.ofRecord(id, head: row.key, values: values)
        return (row, values)
    }

    /// Every field. Nil if any is damaged or missing.
    func open(_ values: [[UInt8]], of head: RecordHead, row id: Int64) -> [Field]? {
        let fields = zip(head.fields, values).compactMap { name, sealed in
            open(sealed, as: name, of: head, row: id).map { Field(name: name, value: $0) }
        }
        return fields.count == head.fields.count ? fields : nil
    }

    func context(_ purpose: Purpose, row id: Int64) -> Context {
        keys.generation.context(purpose, object: withUnsafeBytes(of: id.bigEndian) { Array($0) })
    }

    private func context(_ field: Name, of head: RecordHead, row id: Int64) -> Context {
        var context = context(.field, row: id)
        // A field is under its record's key, which is why rotation need not touch it.
        context.keyID = head.keyID
        context.field = field.bytes
        return context
    }
}
