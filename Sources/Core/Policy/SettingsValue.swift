/// A value in a JSON file that a person wrote. It knows its path in the file, so that every error names the key.
package struct SettingsValue {
    /// What messages call the file: "The policy".
    private let title: String
    private let path: [String]
    package let json: JSON
}

extension SettingsValue {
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
        guard Secret(copying: bytes).isUTF8, !bytes.contains(0) else {
            throw fault("is not UTF-8 text", "Save it as UTF-8.")
        }
        // A C library would silently cut a string at a NUL.
        guard !Self.escapesNUL(bytes) else { throw fault("has a NUL character", #"Take out the \u0000."#) }
        let json = try bytes.withUnsafeBytes { text in
            var reader = JSONReader(text)
            guard let json = try? JSON(wholeOf: &reader) else {
                throw fault(
                    "is not valid JSON, in line \(reader.line)",
                    "Look for a missing or extra comma or brace, a comment, or curly quotation marks.")
            }
            return json
        }
        self.init(title: title, path: [], json: json)
    }

    private static func escapesNUL(_ json: [UInt8]) -> Bool {
        var rest = json[...]
        while let backslash = rest.firstIndex(of: UInt8(ascii: "\\")) {
            if rest[backslash...].starts(with: #"\u0000"#.utf8) { return true }
            rest = rest[backslash...].dropFirst(2)
        }
        return false
    }

    package func fault(_ cause: String) -> MortiseError {
        let subject = path.isEmpty ? title : "\(title)'s \(path.joined(separator: ".").quoted)"
        return MortiseError(.badInput, "\(subject) \(cause).", remedy: .mendPolicy)
    }

    package func unknown(among keys: [String]) -> MortiseError {
        MortiseError(
            .badInput, "\(title) has an unknown key, \(path.joined(separator: ".").quoted).",
            remedy: .advice("The keys there are: \(keys.joined(separator: ", "))."))
    }

    package func members(expecting expected: String = "an object") throws -> [(key: String, value: SettingsValue)] {
        guard case .object(let pairs) = json else { throw fault("must be \(expected)") }
        let members = pairs.map { (key: $0, value: SettingsValue(title: title, path: path + [$0], json: $1)) }
        var seen: Set<String> = []
        for (key, value) in members where !seen.insert(key).inserted { throw value.fault("is given twice") }
        return members
    }

    func items(_ count: ClosedRange<Int>) throws -> [SettingsValue] {
        guard case .array(let items) = json, count ~= items.count else {
            throw fault("must be a list of \(count.lowerBound) to \(count.upperBound) items")
        }
        return items.map { SettingsValue(title: title, path: path, json: $0) }
    }

    package func flag() throws -> Bool {
        guard case .bool(let flag) = json else { throw fault("must be true or false, without quotation marks") }
        return flag
    }

    package func number(_ bounds: ClosedRange<Int>) throws -> Int {
        guard case .number(let number) = json, bounds ~= number else {
            throw fault("must be a whole number from \(bounds.lowerBound) to \(bounds.upperBound)")
        }
        return number
    }

    package var isNull: Bool { if case .null = json { true } else { false } }

    var isObject: Bool { if case .object = json { true } else { false } }

    func isText(_ expected: String) -> Bool { json.asText == expected }

    package func parse<Value>(_ expected: String, _ convert: (String) -> Value?) throws -> Value {
        guard let text = json.asText else { throw fault("must be \(expected)") }
        guard let value = convert(text) else { throw fault("must be \(expected), not \(text.quoted)") }
        return value
    }
}
