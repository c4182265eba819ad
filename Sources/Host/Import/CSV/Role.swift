import MortiseBase

/// What a column is for, as its header tells.
enum Role: String, CaseIterable {
    case title, folder, username, password, url, notes, totp

    /// The username is taken from one of these where there is no other.
    static let emailHeaders = ["email", "emailaddress", "loginemail", "accountemail"]

    /// The headers for this role, without case, spaces or punctuation. Of several in a file, the first here wins.
    var headers: [String] {
        switch self {
        case .title:
            ["title", "name", "itemname", "entry", "accountname", "sitename", "account", "service", "site"]
                + ["titel", "titre", "nom", "título", "nombre"]
        case .folder: ["folder", "grouping", "group", "collections", "foldername", "groupname", "ordner", "gruppe"]
        case .username:
            ["username", "loginusername", "loginname", "user", "login", "userid", "loginid", "benutzername"]
                + ["benutzer", "identifiant", "utilisateur", "usuario"]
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

    /// Assigns a column to each role. `keys` are the headers, normalized by ``key(of:)``.
    static func assign(to keys: [Secret], takingLongerHeaders: Bool = false) -> [Role: Int] {
        var columns: [Role: Int] = [:]
        func free(_ headers: [String]) -> Int? {
            headers.lazy.compactMap(keys.column).first { !columns.values.contains($0) }
        }
        // If several columns fit, none is chosen, since any choice could be wrong.
        func onlyFree(_ fits: (Bytes) -> Bool) -> Int? {
            guard takingLongerHeaders else { return nil }
            let found = keys.indices.filter { keys[$0].withExposedBytes(fits) && !columns.values.contains($0) }
            return found.count == 1 ? found[0] : nil
        }
        for role in allCases { columns[role] = free(role.headers) }
        for role in allCases where columns[role] == nil { columns[role] = onlyFree(role.fits(longer:)) }
        if columns[.username] == nil { columns[.username] = free(emailHeaders) }
        for role in allCases where columns[role] == nil { columns[role] = onlyFree(role.fits(ending:)) }
        return columns
    }

    /// The standard field, or `email`, for a value with this label. Nil for any other label.
    static func field(labelled label: Bytes) -> String? {
        guard label.count <= 40 else { return nil }
        return key(of: label).withExposedBytes { key in
            if emailHeaders.contains(where: key.equals) { return "email" }
            if key.equals("onetimecode") { return totp.rawValue }
            // As labels, these usually mean a server's name and an API key, not a web page and the password.
            guard !key.equals("hostname"), !key.equals("secret") else { return nil }
            return [username, password, url, totp].first { $0.headers.contains(where: key.equals) }?.rawValue
        }
    }

    /// Normalizes a header for comparison. A candidate line may be a record, so the result stays in wiped memory.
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
