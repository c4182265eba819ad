/// One change to a whole record.
package enum Revision {
    /// Makes the record, or replaces all its fields.
    case write(String, fields: [String: Secret])
    case remove(String)
}

extension UnlockedVault {
    /// The undamaged records whose names start with `prefix`, sorted by name.
    package func records(startingWith prefix: String) throws -> [PlainRecord] {
        try reading { try $0.readAll(Name(normalizing: prefix)).sound }
    }

    /// Passes those records to `plan`, and makes the changes that it returns, all in one transaction.
    ///
    /// `plan` can also ask whether a name with that prefix is taken. A damaged record's name counts as taken.
    @discardableResult
    package func revise(
        startingWith prefix: String, _ plan: ([PlainRecord], _ isTaken: (String) -> Bool) throws -> [Revision]
    ) throws -> [Revision] {
        var revisions: [Revision] = []
        try writing { records in
            let (sound, names) = try records.readAll(Name(normalizing: prefix))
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
}

extension Records {
    fileprivate func readAll(_ prefix: Name) throws -> (sound: [PlainRecord], names: Set<Name>) {
        var names: Set<Name> = []
        try table.forEachRow { row in
            if let name = cipher.name(in: row), !name.isOfKey, name.bytes.starts(with: prefix.bytes) {
                names.insert(name)
            }
        }
        let sound = try names.sorted().compactMap { name -> PlainRecord? in
            do { return try read(name) } catch let error as MortiseError where error.code == .damaged { return nil }
        }
        return (sound, names)
    }
}
