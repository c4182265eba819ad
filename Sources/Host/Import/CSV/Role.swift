import MortiseBase

/// What a column is for, as its header tells.
enum Role: String, CaseIterable {
    case title, folder, username, password, url, notes, totp

    /// The headers that mean it, without case, spaces or punctuation. Of several in one file, the earliest here wins.
    var headers: [String] {
        switch self {
        case .title:
            ["title", "name", "itemname", "entry", "accountname", "sitename", "account", "service", "site"]
                + ["titel", "titre", "nom", "título", "nombre"]
        case .folder: ["folder", "grouping", "group", "collections", "foldername", "groupname", "ordner", "gruppe"]
        case .username:
            ["username", "loginusername", "loginname", "user", "login", "userid", "loginid", "benutzername"]
                + ["benutzer", "identifiant", "utilisateur", "usuario", "email", "emailaddress"]
        case .password:
            ["password", "loginpassword", "pass", "passwd", "pwd", "passphrase", "passwort", "kennwort"]
                + ["motdepasse", "contraseña", "secret"]
        case .url:
            ["url", "loginuri", "uri", "loginurl", "website", "websiteurl", "webaddress", "urls", "link", "webseite"]
                + ["hostname", "site"]
        case .notes: ["notes", "note", "notesplain", "comments", "comment", "notizen", "notas"]
        case .totp: ["totp", "logintotp", "otpauth", "otp", "onetimepassword", "otpsecret", "otpurl", "totpsecret"]
        }
    }

    /// The column that each role has, given the headers as ``key(of:)`` makes them.
    static func assign(to keys: [Secret]) -> [Role: Int] {
        allCases.reduce(into: [:]) { columns, role in
            let matches = role.headers.lazy.compactMap(keys.column)
            let free = matches.first { !columns.values.contains($0) }
            columns[role] = free
        }
    }

    /// A header as it is compared. A line that is tried as the header may be data, so it stays in wiped memory.
    static func key(of header: Bytes) -> Secret {
        Secret(capacity: header.count) { key in
            var count = 0
            header.forEachScalar { scalar, bytes in
                // Spreadsheets pad with no-break spaces.
                guard bytes[0].isLetterOrDigit || scalar?.value ?? 0 > 0xa0 else { return }
                for byte in bytes {
                    key[count] = byte.lowercased
                    count += 1
                }
            }
            return count
        }
    }
}

extension [Secret] {
    func column(_ header: String) -> Int? { firstIndex { $0.withExposedBytes { $0.equals(header) } } }
}
