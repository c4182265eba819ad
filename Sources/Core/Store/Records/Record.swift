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

    /// Stores up to 1 MiB in a field, durably, and makes the record if need be. What it was before is kept.
    public func set(_ field: String, to value: Secret) throws { try set(field, to: value, ifAbsent: false) }

    /// With `ifAbsent`, a field that has a value keeps it, and this throws `failed`.
    package func set(_ field: String, to value: Secret, ifAbsent: Bool) throws {
        let field = try Name(field, as: "field's name")
        try Self.checkSize(of: value)
        try vault.writing { records in
            try vault.contents.growing(records.table) {
                try records.set(field, in: name, to: value, ifAbsent: ifAbsent)
            }
        }
    }

    /// Removes one field, and with the last one the record. ``undo(previous:)`` brings it back.
    public func remove(field: String) throws {
        let field = try Name(field, as: "field's name")
        try vault.writing(.essential) { records in
            try vault.contents.growing(records.table) { try records.remove(field, from: name) }
        }
    }

    /// Removes the record with all its fields, even if it is damaged. ``undo(previous:)`` brings it back.
    public func remove() throws { try vault.writing(.essential) { try $0.remove(name) } }

    static func checkSize(of value: Secret) throws {
        guard value.count <= Limits.fieldBytes else {
            throw MortiseError(
                .badInput,
                "The value is larger than \(Limits.fieldBytes >> 20) MiB, which is the most that a field holds.",
                remedy: .advice("Nothing was stored. Store it as a document."))
        }
    }
}
