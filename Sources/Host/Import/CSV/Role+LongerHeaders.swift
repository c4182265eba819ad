import MortiseBase

/// Headers that have the usual word among others, such as `password_value`, `Login_URLs` and `Secret Name`.
///
/// The other words must be known ones: `password_element` holds no password, and `icon_url` no page to fill in.
extension Role {
    private static let longestKey = 40
    private static let owners =
        ["login", "signin", "account", "web", "site", "item", "entry", "record", "secret"]
        + ["main", "primary", "current"]
    private static let endings = ["value", "required", "optional"]
    /// Prefixes that make "… password" something other than the login's password.
    private static let disqualifiers =
        ["old", "previous", "prior", "former", "last", "new", "confirm", "repeat"]
        + ["has", "is", "use", "need", "require", "forgot", "reset", "change", "master", "onetime", "encrypted"]

    private var grammar: (before: [String], nouns: [String], after: [String]) {
        switch self {
        case .title:
            (
                ["display", "secret", "password", "entry", "item", "record", "web", "site", "service", "application"],
                ["name", "title"], []
            )
        case .folder: ([], ["foldername", "folderpath", "chambername"], [])
        case .username:
            (
                Self.owners + ["email", "or"], ["username", "userid", "loginname", "loginid", "user", "login"],
                ["or", "email", "emailaddress"]
            )
        case .password:
            (Self.owners + ["user", "plain", "text"], ["password", "passwd", "pwd", "passphrase"], ["text"])
        case .url:
            (
                Self.owners + ["password", "origin", "home", "page", "service"], ["url", "uri", "website"],
                ["s", "address", "link"]
            )
        case .notes: (Self.owners + ["secure", "additional"], ["note", "comment"], ["s", "text"])
        case .totp:
            (
                Self.owners, ["totp", "otp", "otpauth", "onetimecode", "2fasecret", "twofasecret"],
                ["secret", "key", "seed", "url", "uri"]
            )
        }
    }

    /// Whether `key` contains one of this role's nouns, with only known words before and after it.
    func fits(longer key: Bytes) -> Bool {
        guard 3...Self.longestKey ~= key.count else { return false }
        let (before, nouns, after) = grammar
        return key.indices.contains { start in
            nouns.contains { noun in
                key[start...].starts(with: noun.utf8) && Self.consists(key.part(..<start), of: before)
                    && Self.consists(key.part((start + noun.utf8.count)...), of: after + Self.endings)
            }
        }
    }

    /// Whether `key` ends in "username" or "password", as `Router Password` does.
    func fits(ending key: Bytes) -> Bool {
        (self == .username || self == .password) && key.count <= Self.longestKey
            && key.suffix(rawValue.utf8.count).elementsEqual(rawValue.utf8)
            && !Self.disqualifiers.contains { key.starts(with: $0.utf8) }
    }

    private static func consists(_ text: Bytes, of words: [String]) -> Bool {
        text.isEmpty
            || words.contains { text.starts(with: $0.utf8) && consists(text.part($0.utf8.count...), of: words) }
    }
}
