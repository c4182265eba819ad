import MortiseBase

/// Whose CSV it is, and that program's conventions.
enum Dialect: String {
    case bitwarden = "Bitwarden CSV"
    case keePassXC = "KeePassXC CSV"
    case lastPass = "LastPass CSV"
    case firefox = "Firefox CSV"
    case onePassword = "1Password CSV"
    case chrome = "Chrome CSV"
    case other = "CSV"

    /// What KeePassXC calls its recycle bin, which depends on the language that it ran in.
    private static let bins: Set = [
        "cestino", "corbeille", "coș de gunoi", "keranjang sampah", "kosz", "koš", "koš za smeće", "kuka", "kôš",
        "lixeira", "papelera", "paperera", "papierkorb", "papirkurv", "papperskorg", "prullenbak", "prügikast",
        "reciclagem", "recycle bin", "roskakori", "çöp kutusu", "šiukšlinė", "κάδος ανακύκλωσης", "корзина",
        "корпа за отпатке", "кошче", "смітник", "ถังขยะ", "အမှိုက်ပုံး", "ゴミ箱", "回收桶", "回收站", "휴지통",
    ]

    init(_ header: Header) {
        func has(_ keys: String...) -> Bool { keys.allSatisfy { header.keys.column($0) != nil } }
        let named = header.keys.count { $0.count > 0 }
        self =
            if has("loginuri", "loginpassword") {
                .bitwarden
            } else if has("grouping", "extra") {
                .lastPass
            } else if has("group", "title", "username", "password") {
                .keePassXC
            } else if has("httprealm") || has("formactionorigin") {
                .firefox
            } else if has("otpauth", "archived") || has("notesplain") || has("uuid", "title") {
                .onePassword
            } else if has("name", "url", "username", "password"), named == (has("note") ? 5 : 4) {
                .chrome
            } else {
                .other
            }
    }

    func folder(_ path: String) -> String {
        switch self {
        case .lastPass: return path == "(none)" ? "" : path.split(separator: "\\").joined(separator: "/")
        case .keePassXC:
            // Every path starts with the root group. One that the person has renamed is kept.
            let groups = path.split(separator: "/", maxSplits: 1)
            return groups.first == "Root" || groups.first == "Passwords" ? groups.dropFirst().joined() : path
        default: return path
        }
    }

    /// Whether a folder is, or is in, the one for deleted entries. Only its name and place tell.
    func isBin(_ path: String) -> Bool {
        self == .keePassXC && path.split(separator: "/").prefix(2).contains { Self.bins.contains($0.lowercased()) }
    }

    /// The addresses in the `url` column.
    func addresses(in cell: Secret) -> [Secret] {
        switch self {
        // That marks a note. Kept as an address, it would be a site to autofill.
        case .lastPass: cell.withExposedBytes { $0.equals("http://sn") } ? [] : [cell]
        case .bitwarden: cell.withExposedBytes(Self.split)
        default: [cell]
        }
    }

    /// Bitwarden's custom fields, which it writes as lines of `name: value`. None unless that is the only reading.
    static func customFields(in cell: Bytes) -> [(name: String, value: Secret)] {
        var fields: [(name: String, value: Secret)] = []
        let lines = cell.split(maxSplits: Limits.fieldsPerRecord / 2, whereSeparator: \.isLineBreak)
        for line in lines.map(Bytes.init(rebasing:)) {
            guard let colon = line.offset(of: ": "), line.part((colon + 2)...).offset(of: ": ") == nil else {
                return []
            }
            fields.append((line.part(..<colon).asName, Secret(copying: line.part((colon + 2)...))))
        }
        return fields
    }

    /// Bitwarden joins addresses with commas, which a path may hold too. There only a scheme starts the next one.
    private static func split(_ list: Bytes) -> [Secret] {
        var (addresses, start, isInPath): ([Secret], Int, Bool) = ([], 0, false)
        var offset = list.afterScheme ?? 0
        while offset < list.count, addresses.count < Limits.fieldsPerRecord {
            let byte = list[offset]
            offset += 1
            isInPath = isInPath || byte.isAny(of: "/?#")
            guard byte == .comma, case let scheme = list.part(offset...).afterScheme, scheme != nil || !isInPath else {
                continue
            }
            addresses.append(Secret(copying: list.part(start..<offset - 1)))
            (start, isInPath) = (offset, false)
            offset += scheme ?? 0
        }
        return (addresses + [Secret(copying: list.part(start...))]).filter { $0.count > 0 }
    }
}
