import MortiseBase

/// What is particular to the CSV of KeePass and KeePassXC.
enum KeePass {
    /// What KeePassXC calls its recycle bin, which depends on the language that it ran in.
    private static let bins: Set = [
        "cestino", "corbeille", "coș de gunoi", "keranjang sampah", "kosz", "koš", "koš za smeće", "kuka", "kôš",
        "lixeira", "papelera", "paperera", "papierkorb", "papirkurv", "papperskorg", "prullenbak", "prügikast",
        "reciclagem", "recycle bin", "roskakori", "çöp kutusu", "šiukšlinė", "κάδος ανακύκλωσης", "корзина",
        "корпа за отпатке", "кошче", "смітник", "ถังขยะ", "အမှိုက်ပုံး", "ゴミ箱", "回收桶", "回收站", "휴지통",
    ]
    /// Placeholders for the entry's own fields. Like references, they are exported unresolved.
    private static let placeholders = ["{s:", "{title}", "{username}", "{password}", "{url}", "{url:", "{notes}"]

    /// Whether a group is the recycle bin or inside it. The CSV shows that only by the group's name and depth.
    static func isBin(_ path: String) -> Bool {
        path.split(separator: "/").prefix(2).contains { bins.contains($0.lowercased()) }
    }

    /// Keeps a reference like {REF:P@I:…} from being used as a password. The CSV lacks the IDs to resolve it.
    static func setAsideReferences(in entry: inout Entry) {
        if Secret(copying: entry.name.utf8).withExposedBytes({ hasReference($0) }) { entry.warnings.insert(.reference) }
        for (position, (name, value)) in entry.fields.enumerated() {
            let isCredential = ["username", "password", "totp"].contains(name)
            guard value.withExposedBytes({ hasReference($0, orAnyOf: isCredential ? placeholders : []) }) else {
                continue
            }
            if isCredential { entry.setAsideReference(at: position) } else { entry.warnings.insert(.reference) }
        }
    }

    /// Whether the rows under KeePass 1.x's header have its escapes, \\ and \". Other programs write that header too.
    static func usesEscapes(_ text: Bytes, below header: Header) throws -> Bool {
        var reader = RowReader(text, delimiter: header.delimiter, from: header.offset, line: header.line)
        reader.usesBackslashes = true
        do {
            while try reader.advance() {}
            return true
        } catch {
            guard text.offset(of: #"\\"#) != nil || text.offset(of: #"\""#) != nil else { return false }
            throw MortiseError(
                line: reader.line, "is not quoted as KeePass quotes, but the file has KeePass's header and its escapes",
                "Export it again. If each backslash stands for itself, rename the column Account to Title.")
        }
    }

    private static func hasReference(_ text: Bytes, orAnyOf others: [String] = []) -> Bool {
        guard let end = text.lastIndex(of: UInt8(ascii: "}")) else { return false }
        return (0..<end).contains { start in
            guard text[start] == UInt8(ascii: "{") else { return false }
            let rest = text.part(start...end)
            func starts(with word: String) -> Bool { rest.starts(with: word.utf8) { $0.lowercased == $1 } }
            let isReference =
                starts(with: "{ref:") && rest.count > 10 && rest[6] == UInt8(ascii: "@") && rest[8] == UInt8(ascii: ":")
            return isReference || others.contains(where: starts)
        }
    }
}
