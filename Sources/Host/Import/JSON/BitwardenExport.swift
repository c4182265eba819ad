import MortiseBase

/// Bitwarden's unencrypted JSON, of one person or of an organisation.
///
/// A value with no standard field is kept under its path, such as `card.number`, so new kinds of item lose nothing.
struct BitwardenExport {
    static let format = "Bitwarden JSON"

    private static let usualFields = ["login.username": "username", "login.password": "password", "login.totp": "totp"]
    /// The `match` of an address that is never to be filled.
    private static let neverMatch = "5"
    private static let patternMatch = "4"
    /// The `type` of an item that has its username and password under `login`.
    private static let loginType = "1"
    /// An item has its contents under one of these keys.
    private static let kinds = ["login", "secureNote", "card", "identity", "sshKey"]

    /// A reader positioned at the items. They are read last, since the folders may come after them.
    private var items: JSONReader?
    /// The names of folders and of collections, by their IDs.
    private var folders: [String: String] = [:]

    /// Nil if the text is some other JSON.
    init?(_ text: Bytes) throws {
        var reader = JSONReader(text)
        guard reader.shape() == .object else { return nil }
        var isEncrypted = false
        var keys: Set<String> = []
        try reader.members { reader, key in
            if OtherFormats.identifiesManager(key: key) || key == "passwordProtected" { keys.insert(key) }
            switch (key, reader.shape()) {
            case ("encrypted", .word): isEncrypted = try reader.scalar()?.withExposedBytes { $0.equals("true") } == true
            case ("folders", .array), ("collections", .array): try reader.items { try readFolder(&$0) }
            case ("items", .array):
                guard items == nil else { throw reader.expected("the end of the export") }
                items = reader
                try reader.skip()
            default: try reader.skip()
            }
        }
        if isEncrypted, items != nil || keys.contains("passwordProtected") {
            throw MortiseError(
                unimportable: "The file is an encrypted Bitwarden export.",
                "In Bitwarden, export again and choose \".json\", not \".json (Encrypted)\".")
        }
        guard items != nil else {
            if let refusal = OtherFormats.refusal(ofJSONWith: keys) { throw refusal }
            return nil
        }
        guard reader.isAtEnd() else { throw reader.expected("the end of the file") }
    }

    func read(_ visit: (Entry) throws -> Void) throws {
        var reader = items
        try reader?.items { try visit(entry(&$0)) }
    }

    private mutating func readFolder(_ reader: inout JSONReader) throws {
        guard reader.shape() == .object else { return try reader.skip() }
        var id = ""
        var name = ""
        try reader.members { reader, key in
            switch (key, reader.shape()) {
            case ("id", .string), ("id", .word): id = try reader.name()
            case ("name", .string): name = try reader.name()
            default: try reader.skip()
            }
        }
        if !id.isEmpty { folders[id] = name }
        guard folders.count <= Limits.importFolders else {
            throw MortiseError(line: reader.line, "is past \(Limits.importFolders) folders", "Export fewer at a time.")
        }
    }

    private func entry(_ reader: inout JSONReader) throws -> Entry {
        let isObject = reader.shape() == .object
        var entry = Entry(line: reader.line)
        guard isObject else { throw OtherFormats.refusal(ofItemWith: [], line: entry.line) }
        var custom = entry
        var title = ""
        var folder = ""
        var collection = ""
        var keys = ItemKeys()
        try reader.members { reader, key in
            keys.add(key, reader.shape())
            switch (key, reader.shape()) {
            case ("name", _): title = try reader.name()
            case ("folderId", _): folder = try folders[reader.name()] ?? ""
            case ("fields", .array): try reader.items { try Self.readCustomField(&$0, into: &custom) }
            case ("login", .object): try Self.readLogin(&reader, into: &entry)
            case ("collectionIds", .array):
                try reader.items { reader in
                    guard let name = try folders[reader.name()] else { return }
                    if collection.isEmpty { collection = name }
                    try entry.add("collection", Secret(copying: name.utf8))
                }
            default: try Self.flatten(&reader, at: key, into: &entry)
            }
        }
        let claimsLogin = entry["type"]?.withExposedBytes { $0.equals(Self.loginType) } == true
        guard keys.isBitwarden, keys.hasLoginKey || !claimsLogin else {
            throw OtherFormats.refusal(ofItemWith: keys.identifyingKeys, line: entry.line)
        }
        let unwanted = Self.nameAddresses(in: &entry)
        entry.name(folder: folder.isEmpty ? collection : folder, title: title)
        entry.withholdAddresses(at: unwanted)
        // They come last, so that one called "password" does not displace the password.
        for (name, value) in custom.fields { try entry.addCustom(name, value) }
        return entry
    }

    /// Reads a login. Autofill finds an address's match rule by its number, so empty addresses are not numbered.
    private static func readLogin(_ reader: inout JSONReader, into entry: inout Entry) throws {
        try reader.members { reader, key in
            guard key == "uris", reader.shape() == .array else {
                return try flatten(&reader, at: "login.\(key)", into: &entry)
            }
            var number = 1
            try reader.items { reader in
                let path = "login.uris.\(number)"
                var address = Entry(line: entry.line)
                try flatten(&reader, at: path, into: &address)
                guard address[path + ".uri"] != nil || address[path] != nil else { return }
                number += 1
                for (name, value) in address.fields { try entry.add(name == path ? path + ".uri" : name, value) }
                if address[path + ".match"]?.withExposedBytes({ $0.equals(patternMatch) }) == true {
                    entry.warnings.insert(.pattern)
                }
            }
        }
    }

    /// Renames each address to `url`, and returns the positions of those that Bitwarden would not fill.
    private static func nameAddresses(in entry: inout Entry) -> [Int] {
        let isArchived = entry["deletedDate"] != nil || entry["archivedDate"] != nil
        let never = entry.fields.filter { name, value in
            name.hasSuffix(".match") && value.withExposedBytes { $0.equals(neverMatch) }
        }
        let unmatched = Set(never.map { $0.name.dropLast("match".count) + "uri" })
        var unwanted: [Int] = []
        for (position, (path, _)) in entry.fields.enumerated()
        where path.hasPrefix("login.uris.") && path.hasSuffix(".uri") {
            entry.fields[position].name = "url"
            if isArchived || unmatched.contains(path[...]) { unwanted.append(position) }
        }
        return unwanted
    }

    private static func readCustomField(_ reader: inout JSONReader, into entry: inout Entry) throws {
        var name = ""
        var value = Secret(copying: [])
        try reader.members { reader, key in
            switch key {
            case "name": name = try reader.name()
            case "value": value = try reader.scalar() ?? value
            // The rest says only how Bitwarden shows it.
            default: try reader.skip()
            }
        }
        try entry.add(name, value)
    }

    private static func flatten(_ reader: inout JSONReader, at path: String, into entry: inout Entry) throws {
        guard path.utf8.count <= Limits.nameBytes else { throw reader.expected("a short key") }
        switch reader.shape() {
        case .object: try reader.members { try flatten(&$0, at: "\(path).\($1)", into: &entry) }
        case .array:
            var number = 0
            try reader.items { reader in
                number += 1
                try flatten(&reader, at: "\(path).\(number)", into: &entry)
            }
        case .string, .word:
            guard let value = try reader.scalar(), value.count > 0 else { return }
            try entry.add(usualFields[path] ?? path, value)
        }
    }
}

extension BitwardenExport {
    /// Keys that show whether an item is Bitwarden's. Many managers export a list called `items`, in other layouts.
    private struct ItemKeys {
        private var hasContents = false
        private var hasNumericType = false
        private var hasOwnKey = false
        private var hasForeignKey = false
        private(set) var hasLoginKey = false
        private(set) var identifyingKeys: Set<String> = []

        var isBitwarden: Bool { (hasContents || hasNumericType && hasOwnKey) && !hasForeignKey }

        mutating func add(_ key: String, _ shape: JSONReader.Shape) {
            switch key {
            case "type" where shape == .word: hasNumericType = true
            case "folderId", "organizationId", "collectionIds", "reprompt", "notes", "fields": hasOwnKey = true
            case "type", "title", "username", "password": hasForeignKey = true
            default: hasContents = hasContents || shape == .object && kinds.contains(key)
            }
            if key == "login", shape != .string { hasLoginKey = true }
            if OtherFormats.identifiesManager(key: key) { identifyingKeys.insert(key) }
        }
    }
}

extension JSONReader {
    /// A name or an ID. Empty for `null`.
    fileprivate mutating func name() throws -> String { try scalar()?.withExposedBytes { $0.asName } ?? "" }
}
