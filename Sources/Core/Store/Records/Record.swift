/// A named set of secret fields.
public struct Record: Sendable {
    package let vault: UnlockedVault
    package let name: Name

    /// The value of a field. Throws `notFound` if the record or the field does not exist.
    public func field(_ field: String) throws -> Secret {
        let field = try Name(field, as: "field's name")
        return try vault.reading { try $0.value(of: field, in: name) }
    }

    /// The names of its fields, in order.
    public func fieldNames() throws -> [String] { try vault.reading { try $0.fieldNames(of: name) }.map(\.text) }

    /// Durably stores up to 1 MiB in a field, and creates the record if need be. Its previous state is kept as a former
    /// version.
    public func set(_ field: String, to value: Secret) throws { try set(field, to: value, ifAbsent: false) }

    /// With `ifAbsent`, a field that has a value keeps it, and this throws `failed`.
    package func set(_ field: String, to value: Secret, ifAbsent: Bool) throws {
        let field = try Name(field, as: "field's name")
        try Self.checkSize(of: value)
        try vault.storing { try $0.set(field, in: name, to: value, ifAbsent: ifAbsent) }
    }

    /// Removes a field, and the record too if that was its last. ``undo(previous:)`` brings it back.
    public func remove(field: String) throws {
        let field = try Name(field, as: "field's name")
        try vault.storing(.essential) { try $0.remove(field, from: name) }
    }

    /// Removes the record with all its fields, even if it is damaged. ``undo(previous:)`` brings it back.
    public func remove() throws { try vault.writing(.essential) { try $0.remove(name) } }

    /// Stores several fields in one transaction, and creates the record if need be. A nil value removes its field.
    ///
    /// Other fields are unchanged. The record's previous state is kept as one former version.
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

    /// Stores a value and keeps the old ones: the field's value moves to `previous-FIELD`, that field's value to
    /// `previous-FIELD-2`, and so on. Returns `previous-FIELD` if there was an old value.
    package func supersede(_ field: String, with value: Secret) throws -> String? {
        let field = try Name(field, as: "field's name")
        let stem = "previous-\(field.text)"
        var hasKept = false
        try vault.storing { records in
            var values = try records.readIfPresent(name)?.values ?? [:]
            var displaced = values.updateValue(value, forKey: field)
            var age = 1
            hasKept = displaced != nil
            while let old = displaced {
                let olderField = try Name(age == 1 ? stem : "\(stem)-\(age)", as: "field's name")
                displaced = values.updateValue(old, forKey: olderField)
                age += 1
            }
            try records.replace(PlainRecord(storedName: name, values: values))
        }
        return hasKept ? stem : nil
    }

    private static func checkSize(of value: Secret) throws {
        guard value.count <= Limits.fieldBytes else {
            throw MortiseError(
                .badInput,
                "The value is larger than \(Limits.fieldBytes >> 20) MiB, which is the most that a field holds.",
                remedy: .advice("Nothing was stored. Store it as a document."))
        }
    }
}
