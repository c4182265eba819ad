import MortiseBase

/// One record as a file has it. Its name may be invalid or taken, and the names of its fields may repeat.
package struct Entry {
    /// The field for an address that autofill is not to know of.
    static let unfilledAddress = "unfilled url"

    /// Where it starts. In a `pass` store, this is the entry's number.
    package let line: Int
    package var name = ""
    package var fields: [(name: String, value: Secret)] = []
    /// What the report must say about it.
    var remarks: Set<Remark> = []

    init(line: Int) { self.line = line }

    subscript(field: String) -> Secret? { fields.first { $0.name == field }?.value }

    mutating func add(_ field: String, _ value: Secret) throws {
        guard fields.count < Limits.fieldsPerRecord else { throw MortiseError(tooManyFieldsAt: line) }
        fields.append((field, value))
    }

    /// Adds a custom field, which its manager never fills at, even if it is called `url`.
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

    /// A login with no username signs in with its email address.
    mutating func fallBack(toEmail email: Secret?) throws {
        guard let email, self["username"] == nil, self["password"] != nil || self["url"] != nil else { return }
        try add("username", email)
    }

    /// Keeps the addresses at those positions among its fields from autofill. It must have its name by now.
    mutating func withholdAddresses(at positions: some Sequence<Int>) {
        for position in positions where Self.isAddress(fields[position].name) {
            fields[position].name = Self.unfilledAddress
            remarks.insert(.unfilled)
        }
    }

    /// Renames a field whose text only points to its real value, so that nothing gives that text out as the value.
    mutating func setAsideReference(at position: Int) {
        fields[position].name = "unresolved " + fields[position].name
        remarks.insert(.reference)
    }

    /// Names it `folder/title`, with the host of its address where it has no title.
    mutating func name(folder: String, title: String) {
        let title = title.isEmpty ? self["url"]?.withExposedBytes { $0.host } ?? "untitled" : title
        name = folder.isEmpty ? title : folder + (folder.utf8.last == UInt8(ascii: "/") ? "" : "/") + title
        // Another manager's entry must not pass for one of Mortise's own records. A name loses its leading controls.
        if name.unicodeScalars.drop(while: \.isControl).starts(with: "mortise/".unicodeScalars) {
            name = "imported/" + name
            remarks.insert(.reservedName)
        }
    }

    /// Whether it is `url`, or a numbered one such as `url (2)`.
    private static func isAddress(_ field: String) -> Bool {
        field == "url" || field.hasPrefix("url (") && field.hasSuffix(")") && Int(field.dropFirst(5).dropLast()) != nil
    }
}
