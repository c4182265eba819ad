import MortiseBase

/// One record as the file has it. Its name may be invalid or already taken, and field names may repeat.
package struct Entry {
    /// The field name for an address that autofill must not use.
    static let unfilledAddress = "unfilled url"

    /// The line where the entry starts. In a `pass` store, it is the entry's number.
    package let line: Int
    package var name = ""
    package var fields: [(name: String, value: Secret)] = []
    /// What the import's report must say about this entry.
    var warnings: Set<ImportWarning> = []

    subscript(field: String) -> Secret? { fields.first { $0.name == field }?.value }

    mutating func add(_ field: String, _ value: Secret) throws {
        guard fields.count < Limits.fieldsPerRecord else { throw MortiseError(tooManyFieldsAt: line) }
        fields.append((field, value))
    }

    /// Adds a custom field. The other manager never autofills from one, so one called `url` is withheld here too.
    mutating func addCustom(_ field: String, _ value: Secret) throws {
        try add(field, value)
        withholdAddresses(at: [fields.count - 1])
    }

    /// Adds a value that has a label of its own instead of a column. A label such as "Website" gives the usual field.
    mutating func add(labelled label: Bytes, _ value: Secret) throws {
        guard value.count > 0 else { return }
        guard let field = Role.field(labelled: label) else { return try add(label.asName, value) }
        for value in field == "url" ? AddressList.split(value) : [value] { try add(field, value) }
    }

    /// Uses the email address as the username of a login that has none.
    mutating func fallBack(toEmail email: Secret?) throws {
        guard let email, self["username"] == nil, self["password"] != nil || self["url"] != nil else { return }
        try add("username", email)
    }

    /// Renames the addresses at these positions, so that autofill ignores them. Call it after the entry is named.
    mutating func withholdAddresses(at positions: some Sequence<Int>) {
        for position in positions where Self.isAddress(fields[position].name) {
            fields[position].name = Self.unfilledAddress
            warnings.insert(.unfilled)
        }
    }

    /// Renames a field that holds only a reference to its real value, so that the reference is never used as the value.
    mutating func setAsideReference(at position: Int) {
        fields[position].name = "unresolved " + fields[position].name
        warnings.insert(.reference)
    }

    /// Names it `folder/title`, with the host of its address where it has no title.
    mutating func name(folder: String, title: String) {
        let title = title.isEmpty ? self["url"]?.withExposedBytes { $0.host } ?? "untitled" : title
        name = folder.isEmpty ? title : folder + (folder.utf8.last == UInt8(ascii: "/") ? "" : "/") + title
        // An imported entry must not pose as one of Mortise's own records. Names lose their leading controls.
        if name.unicodeScalars.drop(while: \.isControl).starts(with: "mortise/".unicodeScalars) {
            name = "imported/" + name
            warnings.insert(.reservedName)
        }
    }

    /// Whether it is `url`, or a numbered one such as `url (2)`.
    private static func isAddress(_ field: String) -> Bool {
        field == "url" || field.hasPrefix("url (") && field.hasSuffix(")") && Int(field.dropFirst(5).dropLast()) != nil
    }
}
