/// One change to a whole record.
package enum Revision {
    /// Makes the record, or replaces all its fields.
    case write(String, fields: [String: Secret])
    case remove(String)
}

extension UnlockedVault {
    /// The sound records whose names start with `prefix`, in order.
    package func records(startingWith prefix: String) throws -> [PlainRecord] {
        try reading { try $0.survey(Name(normalizing: prefix)).sound }
    }

    /// Makes the changes that `plan` picks, having seen those records, in one transaction with the reading, and returns them.
    ///
    /// `plan` can also ask whether a name with that prefix is taken, which a damaged record's is.
    @discardableResult
    package func revise(
        startingWith prefix: String, _ plan: ([PlainRecord], _ isTaken: (String) -> Bool) throws -> [Revision]
    ) throws -> [Revision] {
        var revisions: [Revision] = []
        try writing { records in
            let (sound, names) = try records.survey(Name(normalizing: prefix))
            revisions = try plan(sound) { names.contains(Name(normalizing: $0)) }
            for revision in revisions {
                switch revision {
                case .write(let name, let fields):
                    let values = try fields.reduce(into: [:]) { $0[try Name($1.key, as: "field's name")] = $1.value }
                    let record = PlainRecord(storedName: try Name(name, as: "record's name"), values: values)
                    try contents.growing(records.table) { try records.replace(record) }
                case .remove(let name):
                    try records.remove(Name(normalizing: name))
                }
            }
        }
        return revisions
    }

    /// Throws once the vault has been locked. It waits for no disk, and does not count as a use.
    package func checkStillUnlocked() throws {
        contents.lockState.lockIfIdle()
        try lease.check()
    }
}

extension Record {
    /// Stores several fields in one transaction, and makes the record if need be. A nil value removes its field.
    ///
    /// Other fields stay. What the record was before is kept, as one former version.
    public func update(_ fields: [String: Secret?]) throws {
        let changes = try fields.map { (field: try Name($0.key, as: "field's name"), value: $0.value) }
        for value in changes.compactMap(\.value) { try Self.checkSize(of: value) }
        try vault.writing { records in
            let old = try records.readIfPresent(name)
            var values = old?.values ?? [:]
            for (field, value) in changes { values[field] = value }
            guard !values.isEmpty else { return try old == nil ? () : records.remove(name) }
            try vault.contents.growing(records.table) {
                try records.replace(PlainRecord(storedName: name, values: values))
            }
        }
    }

    /// Stores a value. Any that the field had moves to `previous-FIELD`, whose name it returns, and what that had moves
    /// on to `previous-FIELD-2`, and so on.
    package func supersede(_ field: String, with value: Secret) throws -> String? {
        let field = try Name(field, as: "field's name")
        let stem = "previous-\(field.text)"
        var hasKept = false
        try vault.writing { records in
            var values = try records.readIfPresent(name)?.values ?? [:]
            var displaced = values.updateValue(value, forKey: field)
            var age = 1
            hasKept = displaced != nil
            while let old = displaced {
                let keeper = try Name(age == 1 ? stem : "\(stem)-\(age)", as: "field's name")
                displaced = values.updateValue(old, forKey: keeper)
                age = age + 1
            }
            let record = PlainRecord(storedName: name, values: values)
            try vault.contents.growing(records.table) { try records.replace(record) }
        }
        return hasKept ? stem : nil
    }
}

extension Records {
    fileprivate func survey(_ prefix: Name) throws -> (sound: [PlainRecord], names: Set<Name>) {
        var names: Set<Name> = []
        try table.forEachRow { row in
            if let name = cipher.name(in: row), name.bytes.starts(with: prefix.bytes) { names.insert(name) }
        }
        let sound = try names.sorted().compactMap { name -> PlainRecord? in
            do { return try read(name) } catch let error as MortiseError where error.code == .damaged { return nil }
        }
        return (sound, names)
    }
}
