/// All that autofill can know of a record.
package struct Login: Sendable {
    let storedName: Name
    package let username: Secret?
    package let password: Secret?
    package let url: Secret

    package var name: String { storedName.text }
}

extension Login {
    private static let fields = (
        username: Name(normalizing: "username"), password: Name(normalizing: "password"), url: Name(normalizing: "url")
    )

    /// Whether a login is made from this field.
    static func uses(_ field: Name) -> Bool {
        field == fields.url || field == fields.username || field == fields.password
    }

    /// Nil for a record that has no `url`.
    init?(of name: Name, values: [Name: Secret]) {
        guard let url = values[Self.fields.url] else { return nil }
        self.init(
            storedName: name, username: values[Self.fields.username], password: values[Self.fields.password], url: url)
    }
}
