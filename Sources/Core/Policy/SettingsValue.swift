/// A value in a JSON file that a person wrote. It knows its own place, so that every complaint names the key.
///
/// SQLite does the parsing. Unlike Foundation it is loaded anyway, and it shows a key that is given twice.
package struct SettingsValue {
    /// What messages call the file: "The policy".
    private let title: String
    private let path: [String]
    /// SQLite's name for its JSON type.
    private let type: String
    /// A string's contents; for any other value, its JSON.
    private let text: String
    private let parser: Database

    /// The whole of a file.
    package init(file bytes: some Collection<UInt8>, called title: String, limit: Int = Limits.policyFileBytes) throws {
        func fault(_ cause: String, _ advice: String) -> MortiseError {
            MortiseError(.badInput, "\(title) \(cause).", remedy: .advice(advice))
        }
        guard bytes.count <= limit else {
            throw fault("is larger than \(limit >> 10) KiB", "Check that it is the right file.")
        }
        let bytes = Secret(copying: bytes).savedText.withExposedBytes { Array($0) }
        guard !bytes.isEmpty else { throw fault("is empty", "The smallest valid one is {}.") }
        guard let text = String(validating: bytes, as: UTF8.self), !bytes.contains(0) else {
            throw fault("is not UTF-8 text", "Save it as UTF-8.")
        }
        // SQLite would silently end a string there.
        guard !Self.escapesNUL(bytes) else { throw fault("has a NUL character", #"Take out the \u0000."#) }
        let parser = try Database.inMemory()
        let types = try parser.query(
            "SELECT json_type(?1) WHERE json_valid(?1)", [.text(text)], read: { $0.text(0) })
        guard let type = types.first else {
            throw fault(
                "is not valid JSON", "Look for a missing or extra comma or brace, a comment, or curly quotation marks.")
        }
        self.init(title: title, path: [], type: type, text: text, parser: parser)
    }

    private init(title: String, path: [String], type: String, text: String, parser: Database) {
        (self.title, self.path, self.type, self.text, self.parser) = (title, path, type, text, parser)
    }

    private static func escapesNUL(_ json: [UInt8]) -> Bool {
        var rest = json[...]
        while let backslash = rest.firstIndex(of: UInt8(ascii: "\\")) {
            if rest[backslash...].starts(with: #"\u0000"#.utf8) { return true }
            rest = rest[backslash...].dropFirst(2)
        }
        return false
    }

    func fault(_ cause: String) -> MortiseError {
        let subject = path.isEmpty ? title : "\(title)'s \(path.joined(separator: ".").quoted)"
        return MortiseError(.badInput, "\(subject) \(cause).", remedy: .mendPolicy)
    }

    package func unknown(among keys: [String]) -> MortiseError {
        MortiseError(
            .badInput, "\(title) has an unknown key, \(path.joined(separator: ".").quoted).",
            remedy: .advice("The keys there are: \(keys.joined(separator: ", "))."))
    }

    package func members(expecting expected: String = "an object") throws -> [(key: String, value: SettingsValue)] {
        guard type == "object" else { throw fault("must be \(expected)") }
        let members = try children { path + [$0] }
        var seen: Set<String> = []
        for (key, value) in members where !seen.insert(key).inserted { throw value.fault("is given twice") }
        return members
    }

    func items(_ count: ClosedRange<Int>) throws -> [SettingsValue] {
        guard type == "array", case let items = try children(at: { _ in path }), count ~= items.count else {
            throw fault("must be a list of \(count.lowerBound) to \(count.upperBound) items")
        }
        return items.map(\.value)
    }

    func flag() throws -> Bool {
        guard let flag = Bool(type) else { throw fault("must be true or false, without quotation marks") }
        return flag
    }

    package func number(_ bounds: ClosedRange<Int>) throws -> Int {
        guard type == "integer", let number = Int(text), bounds ~= number else {
            throw fault("must be a whole number from \(bounds.lowerBound) to \(bounds.upperBound)")
        }
        return number
    }

    package var isNull: Bool { type == "null" }

    func isText(_ expected: String) -> Bool { type == "text" && text == expected }

    package func parse<Value>(_ expected: String, _ convert: (String) -> Value?) throws -> Value {
        guard type == "text" else { throw fault("must be \(expected)") }
        guard let value = convert(text) else { throw fault("must be \(expected), not \(text.quoted)") }
        return value
    }

    private func children(at path: (String) -> [String]) throws -> [(key: String, value: SettingsValue)] {
        try parser.query("SELECT key, type, value FROM json_each(?)", [.text(text)]) { row in
            let key = row.text(0)
            return (
                key, SettingsValue(title: title, path: path(key), type: row.text(1), text: row.text(2), parser: parser)
            )
        }
    }
}
