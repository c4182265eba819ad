/// A login for autofill: all that it can know of a record, for one of the record's addresses.
public struct SavedLogin: Sendable {
    let storedName: Name
    /// The record's `username` field, if it has one.
    public let username: Secret?
    /// The record's `password` field, if it has one.
    public let password: Secret?
    /// The saved address that matched the page.
    public let url: Secret

    /// The record's name.
    public var name: String { storedName.text }
}

extension SavedLogin {
    private static let fields = (
        username: Name(normalizing: "username"), password: Name(normalizing: "password"), url: Name(normalizing: "url")
    )

    /// Whether a login is made from this field.
    static func uses(_ field: Name) -> Bool {
        field == fields.username || field == fields.password || addressNumber(of: field) != nil
            || MatchRule.number(of: field) != nil
    }

    /// One login for each address field: `url`, `url (2)` and so on. Addresses with an unknown match rule are skipped.
    static func all(of name: Name, fields: [Field]) -> [(login: SavedLogin, rule: MatchRule)] {
        var username: Secret?
        var password: Secret?
        var addresses: [(number: Int, field: Field)] = []
        var rules: [Int: Secret] = [:]
        for field in fields {
            if field.name == Self.fields.username {
                username = field.value
            } else if field.name == Self.fields.password {
                password = field.value
            } else if let number = addressNumber(of: field.name) {
                addresses.append((number, field))
            } else if let number = MatchRule.number(of: field.name) {
                rules[number] = field.value
            }
        }
        if addresses.count > 1 { addresses.sort { ($0.number, $0.field.name) < ($1.number, $1.field.name) } }
        return addresses.compactMap { number, field in
            guard let rule = rules.isEmpty ? .site : MatchRule.rule(ofAddress: number, among: rules) else { return nil }
            return (SavedLogin(storedName: name, username: username, password: password, url: field.value), rule)
        }
    }

    /// The login as it is filled in.
    var withoutLineEndings: SavedLogin {
        SavedLogin(
            storedName: storedName, username: username?.withoutLineEnding, password: password?.withoutLineEnding,
            url: url.withoutLineEnding)
    }

    /// 1 for `url`, 2 for `url (2)`, and nil for a field that is no address.
    private static func addressNumber(of field: Name) -> Int? {
        if field == fields.url { return 1 }
        guard field.unnumbered == fields.url else { return nil }
        return Int(UInt32(field.text.filter(\.isNumber)) ?? .max)
    }
}

extension Name {
    /// The name without a number such as " (2)", which an import adds to one that is taken.
    package var unnumbered: Name? {
        guard bytes.last == UInt8(ascii: ")"),
            let open = bytes.dropLast().lastIndex(where: { !(0x30...0x39 ~= $0) }), open < bytes.count - 2,
            bytes[...open].suffix(2).elementsEqual(" (".utf8)
        else { return nil }
        return Name(stored: Array(bytes[..<(open - 1)]))
    }
}
