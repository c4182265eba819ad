/// All that autofill can know of a record, for one of its addresses.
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
    static func uses(_ field: Name) -> Bool { field == fields.username || field == fields.password || isAddress(field) }

    /// One for each address among `fields`: `url`, then `url (2)` and so on.
    static func all(of name: Name, fields: [Field]) -> [Login] {
        var (username, password, addresses): (Secret?, Secret?, [Field]) = (nil, nil, [])
        for field in fields {
            switch field.name {
            case Self.fields.username: username = field.value
            case Self.fields.password: password = field.value
            default: if isAddress(field.name) { addresses.append(field) }
            }
        }
        if addresses.count > 1 { addresses.sort { ($0.name.bytes.count, $0.name) < ($1.name.bytes.count, $1.name) } }
        return addresses.map { Login(storedName: name, username: username, password: password, url: $0.value) }
    }

    private static func isAddress(_ field: Name) -> Bool { field == fields.url || field.unnumbered == fields.url }
}
