import MortiseBase

/// Bitwarden's unencrypted JSON, of one person or of an organisation.
///
/// Whatever has no usual field is kept under its path, such as `card.number`, so new kinds of item lose nothing.
struct BitwardenExport {
    static let format = "Bitwarden JSON"

    private static let usualFields = ["login.username": "username", "login.password": "password", "login.totp": "totp"]
    /// The `match` of an address that is never to be filled.
    private static let neverMatch = "5"

    /// A bookmark, since the folders may come after them.
    private var items: JSONReader?
    /// The names of folders and of collections, by their IDs.
    private var folders: [String: String] = [:]

    /// Nil if the text is some other JSON.
    init?(_ text: Bytes) throws {
        var reader = JSONReader(text)
        guard reader.shape() == .object else { return nil }
        try reader.members { reader, key in
            switch (key, reader.shape()) {
            case ("encrypted", .word):
                guard try reader.scalar()?.withExposedBytes({ $0.equals("true") }) == true else { return }
                throw MortiseError(
                    unimportable: "The file is an encrypted Bitwarden export.",
                    "In Bitwarden, export again and choose \".json\", not \".json (Encrypted)\".")
            case ("folders", .array), ("collections", .array): try reader.items { try readFolder(&$0) }
            case ("items", .array):
                guard items == nil else { throw reader.expected("the end of the export") }
                items = reader
                try reader.skip()
            default: try reader.skip()
            }
        }
        guard items != nil else { return nil }
        guard reader.isAtEnd() else { throw reader.expected("the end of the file") }
    }

    func read(_ visit: (Entry) throws -> Void) throws {
        var reader = items
        try reader?.items { try visit(entry(&$0)) }
    }

    private mutating func readFolder(_ reader: inout JSONReader) throws {
        var (id, name) = ("", "")
        try reader.members { reader, key in
            switch key {
            case "id": id = try reader.name()
            case "name": name = try reader.name()
            default: try reader.skip()
            }
        }
        if !id.isEmpty { folders[id] = name }
        guard folders.count <= Limits.importFolders else {
            throw MortiseError(line: reader.line, "is past \(Limits.importFolders) folders", "Export fewer at a time.")
        }
    }

    private func entry(_ reader: inout JSONReader) throws -> Entry {
        _ = reader.shape()
        var entry = Entry(line: reader.line)
        var custom = entry
        var (title, folder, collection) = ("", "", "")
        try reader.members { reader, key in
            switch (key, reader.shape()) {
            case ("name", _): title = try reader.name()
            case ("folderId", _): folder = try folders[reader.name()] ?? ""
            case ("fields", .array): try reader.items { try Self.readCustomField(&$0, into: &custom) }
            case ("collectionIds", .array):
                try reader.items { reader in
                    guard let name = try folders[reader.name()] else { return }
                    if collection.isEmpty { collection = name }
                    try entry.add("collection", Secret(copying: name.utf8))
                }
            default: try Self.flatten(&reader, at: key, into: &entry)
            }
        }
        let unwanted = Self.nameAddresses(in: &entry)
        entry.name(folder: folder.isEmpty ? collection : folder, title: title)
        entry.withholdAddresses(at: unwanted)
        // They come last, so that one called "password" does not displace the password.
        for (name, value) in custom.fields { try entry.add(name, value) }
        return entry
    }

    /// Calls each address `url`, and returns the positions of those that Bitwarden would not fill.
    private static func nameAddresses(in entry: inout Entry) -> [Int] {
        let isDeleted = entry.fields.contains { $0.name == "deletedDate" }
        let never = entry.fields.filter { name, value in
            name.hasSuffix(".match") && value.withExposedBytes { $0.equals(neverMatch) }
        }
        let unmatched = Set(never.map { $0.name.dropLast("match".count) + "uri" })
        var unwanted: [Int] = []
        for (position, (path, _)) in entry.fields.enumerated()
        where path.hasPrefix("login.uris.") && path.hasSuffix(".uri") {
            entry.fields[position].name = "url"
            if isDeleted || unmatched.contains(path[...]) { unwanted.append(position) }
        }
        return unwanted
    }

    private static func readCustomField(_ reader: inout JSONReader, into entry: inout Entry) throws {
        var (name, value) = ("", Secret(copying: []))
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

extension JSONReader {
    /// A name or an ID. Empty for `null`.
    fileprivate mutating func name() throws -> String { try scalar()?.withExposedBytes { $0.asName } ?? "" }
}
