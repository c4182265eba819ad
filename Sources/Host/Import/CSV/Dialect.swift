import MortiseBase

/// The program that wrote a CSV file, as its header shows, and that program's conventions.
enum Dialect: String {
    case bitwarden = "Bitwarden CSV"
    case keePass = "KeePass CSV"
    case keePassXC = "KeePassXC CSV"
    case lastPass = "LastPass CSV"
    case firefox = "Firefox CSV"
    case onePassword = "1Password CSV"
    case protonPass = "Proton Pass CSV"
    case roboForm = "RoboForm CSV"
    case zoho = "Zoho Vault CSV"
    case chrome = "Chrome CSV"
    case other = "CSV"

    /// The names of RoboForm's last column, which continues over one cell for each field of the form.
    static let formFieldHeaders = ["rffieldsv2", "rffields"]

    init(_ header: Header) {
        func has(_ keys: String...) -> Bool { keys.allSatisfy { header.keys.column($0) != nil } }
        let named = header.keys.count { $0.count > 0 }
        self =
            if has("loginuri", "loginpassword") {
                .bitwarden
            } else if has("grouping", "extra", "url", "password") {
                .lastPass
            } else if has("group", "title", "username", "password") {
                .keePassXC
            } else if has("account", "loginname", "password", "website", "comments") {
                .keePass
            } else if has("httprealm") || has("formactionorigin") {
                .firefox
            } else if has("otpauth", "archived") || has("notesplain") || has("uuid", "title", "scope") {
                .onePassword
            } else if has("email", "createtime", "modifytime", "password") {
                .protonPass
            } else if has("matchurl", "login") || Self.formFieldHeaders.contains(where: { has($0) }) {
                .roboForm
            } else if has("secretdata") {
                .zoho
            } else if has("name", "url", "username", "password"), named == (has("note") ? 5 : 4) {
                .chrome
            } else {
                .other
            }
    }

    func folder(_ path: String) -> String {
        switch self {
        case .lastPass: return path == "(none)" ? "" : path.split(separator: "\\").joined(separator: "/")
        case .roboForm: return String(path.drop { $0 == "/" })
        case .keePassXC:
            // Every path starts with the root group. One that the person has renamed is kept.
            let groups = path.split(separator: "/", maxSplits: 1)
            return groups.first == "Root" || groups.first == "Passwords" ? groups.dropFirst().joined() : path
        default: return path
        }
    }

    /// The addresses in the `url` column.
    func addresses(in cell: Secret) -> [Secret] {
        switch self {
        // LastPass marks a secure note with this URL. Kept as an address, it would become a site to autofill.
        case .lastPass where cell.withExposedBytes({ $0.equals("http://sn") }): []
        case .bitwarden: AddressList.split(cell, by: .commas)
        case .chrome, .firefox: AddressList.split(cell, by: .browser)
        default: AddressList.split(cell)
        }
    }

    /// Undoes what the program did to the entry's values, and adds the fields that it packed into one cell.
    func finish(_ entry: inout Entry) throws {
        switch self {
        case .keePass, .keePassXC: KeePass.setAsideReferences(in: &entry)
        case .bitwarden:
            for (name, value) in entry["fields"]?.withExposedBytes(Self.customFields) ?? [] {
                try entry.addCustom(name, value)
            }
        case .roboForm: try Self.finishRoboForm(&entry)
        case .zoho: try entry["secretdata"]?.withExposedBytes { try Self.addZohoFields(in: $0, to: &entry) }
        default: break
        }
    }

    /// Bitwarden's custom fields, which it writes as lines of `name: value`. Empty if any line is ambiguous.
    private static func customFields(in cell: Bytes) -> [(name: String, value: Secret)] {
        var fields: [(name: String, value: Secret)] = []
        for line in lines(of: cell) {
            guard let colon = line.offset(of: ": "), line.part((colon + 2)...).offset(of: ": ") == nil else {
                return []
            }
            fields.append((line.part(..<colon).asName, Secret(copying: line.part((colon + 2)...))))
        }
        return fields
    }

    /// Zoho has the username and the password in one cell, as lines of `label:value`.
    private static func addZohoFields(in cell: Bytes, to entry: inout Entry) throws {
        for line in lines(of: cell) {
            guard let colon = line.offset(of: ":"), Role.field(labelled: line.part(..<colon)) != nil else { continue }
            try entry.add(labelled: line.part(..<colon), Secret(copying: line.part((colon + 1)...)))
        }
    }

    private static func finishRoboForm(_ entry: inout Entry) throws {
        for (position, (name, value)) in entry.fields.enumerated() {
            try value.withExposedBytes { text in
                // RoboForm puts an apostrophe before a leading @, for spreadsheets, and before a leading apostrophe.
                if name == "username" || name == "password", text.count > 1, text[0].isAny(of: "'"),
                    text[1].isAny(of: "@'")
                {
                    entry.fields[position].value = Secret(copying: text.part(1...))
                }
                // A form's field is its caption, name, ID, type and value.
                if name == "rffieldsv2", text.starts(with: "TOTP KEY$,".utf8),
                    case let parts = text.split(separator: .comma, maxSplits: 4, omittingEmptySubsequences: false),
                    parts.count == 5, !parts[4].isEmpty
                {
                    try entry.add("totp", Secret(copying: parts[4]))
                }
            }
        }
    }

    private static func lines(of cell: Bytes) -> [Bytes] {
        cell.split(maxSplits: Limits.fieldsPerRecord / 2, whereSeparator: \.isLineBreak).map(Bytes.init(rebasing:))
    }
}
