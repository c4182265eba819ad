extension Policy {
    /// Reads a policy file. Throws `badInput`, naming the key, for anything unknown or out of range.
    public init(json: some Collection<UInt8>) throws {
        try self.init(SettingsValue(file: json, called: "The policy"))
    }

    /// Reads an authority's policy file.
    package init(managedJSON json: some Collection<UInt8>) throws {
        try self.init(SettingsValue(file: json, called: "The policy"), isManaged: true)
    }

    /// Reads back what ``json`` gave, in this release or an earlier one.
    package init(stored json: [UInt8]) throws {
        let members = try SettingsValue(file: json, called: "The policy", limit: Limits.storedPolicyBytes).members()
        self.init(isManaged: members.contains { $0.key == "maxOfflineAge" })
        for (key, value) in members { try set(key, to: value) }
    }

    /// The same, where only a personal vault's policy can be.
    package init(storedPersonal json: [UInt8]) throws {
        try self.init(stored: json)
        guard managed == nil else { throw ByteReader.malformed }
    }

    package init(_ file: SettingsValue, isManaged: Bool = false) throws {
        self.init(isManaged: isManaged)
        for (key, value) in try file.members() { try set(key, to: value) }
        try checkSize(of: file)
    }

    private init(isManaged: Bool) {
        self.init()
        managed = isManaged ? Managed() : nil
    }

    /// This policy with the keys that a file gives. A key that is left out keeps its value, and `null` gives the default.
    ///
    /// Throws `badInput`, naming the key, for anything unknown or out of range.
    public func updated(by json: some Collection<UInt8>) throws -> Policy {
        let file = try SettingsValue(file: json, called: "The policy")
        var policy = self
        for (key, value) in try file.members() {
            try value.isNull ? policy.reset(key, namedBy: value) : policy.set(key, to: value)
        }
        try policy.checkSize(of: file)
        return policy
    }

    /// One line for each key whose value differs from the one in `former`, such as `keepVersions: 20 -> 5`.
    package func changes(since former: Policy) -> [String] {
        let formerValues = Dictionary(uniqueKeysWithValues: former.members)
        return members.compactMap { key, value in
            let formerText = (formerValues[key] ?? .null).text
            return formerText == value.text ? nil : "\(key): \(formerText) -> \(value.text)"
        }
    }

    private mutating func reset(_ key: String, namedBy null: SettingsValue) throws {
        // By default it is unstated, which no JSON value expresses.
        guard key != "signIn" else { return statedSignIn = nil }
        let defaults = try SettingsValue(file: Policy(isManaged: managed != nil).json.utf8, called: "The policy")
        // For a key that has no default here, `set` explains what is wrong with it.
        try set(key, to: defaults.members().first { $0.key == key }?.value ?? null)
    }

    /// Devices of every release must be able to store the policy with all of their keys written out.
    private func checkSize(of file: SettingsValue) throws {
        guard JSON.object(members(knownTo: 1)).page.utf8.count <= Limits.policyFileBytes else {
            throw file.fault("is larger than \(Limits.policyFileBytes >> 10) KiB with every key written out")
        }
    }

    /// The policy as a file, with every key.
    public var json: String { JSON.object(members).page }

    /// The policy as a file for a device that knows the keys of `format`, and would refuse any other.
    ///
    /// It leaves `signIn` out unless that was stated, so that the device goes by how it signed in.
    package func json(knownTo format: Int) -> String {
        JSON.object(members(knownTo: format).filter { key, _ in key != "signIn" || statedSignIn != nil }).page
    }

    private func members(knownTo format: Int) -> [(String, JSON)] {
        members.filter { key, _ in Self.laterKeys[key, default: 1] <= format }
    }

    /// An option that is left out keeps its value. `null` removes an option or a kind, and `{}` removes all at its
    /// level.
    static func factorOptions(_ value: SettingsValue, over former: [Kind: [String: String]]) throws
        -> [Kind: [String: String]]
    {
        try value.members().reduce(into: value.members().isEmpty ? [:] : former) { all, member in
            let kind = Kind(member.key)
            guard kind.isWellFormed else { throw member.value.fault("does not name a kind") }
            guard !member.value.isNull else { return all[kind] = nil }
            let given = try member.value.members()
            all[kind] = try given.reduce(into: given.isEmpty ? [:] : all[kind] ?? [:]) { options, option in
                options[option.key] = option.value.isNull ? nil : try option.value.parse("text") { $0 }
            }
        }
    }

    static func kdfParameters(_ value: SettingsValue, over former: KDFParameters) throws -> KDFParameters {
        let expected = "\"calibrated\" or like {\"memoryMiB\": 64, \"passes\": 3}"
        return try value.members(expecting: expected).reduce(into: former) { cost, member in
            switch member.key {
            case "memoryMiB": cost.memoryMiB = try member.value.number(KDFParameters.memoryBounds)
            case "passes": cost.passes = try member.value.number(KDFParameters.passBounds)
            default: throw member.value.unknown(among: ["memoryMiB", "passes"])
            }
        }
    }

    private static let units: [(letter: Character, seconds: Int)] = [("d", 86400), ("h", 3600), ("m", 60), ("s", 1)]

    static func secondsOrNever(_ value: SettingsValue) throws -> Int? {
        value.isText("never") ? nil : try seconds(value, or: "\"never\" or ")
    }

    static func seconds(_ value: SettingsValue, or alternative: String = "") throws -> Int {
        let expected = "a time like \"90s\", \"15m\", \"12h\" or \"14d\", up to \(Limits.policyDays)d"
        return try value.parse(alternative + expected, seconds(inDuration:))
    }

    /// Reads a duration such as `14d`.
    package static func seconds(inDuration text: String) -> Int? {
        guard let unit = units.first(where: { $0.letter == text.last }), let count = Int(text.dropLast()),
            1...Limits.policyDays * 86400 / unit.seconds ~= count
        else { return nil }
        return count * unit.seconds
    }

    static func duration(_ seconds: Int) -> String {
        units.first { seconds.isMultiple(of: $0.seconds) }.map { "\(seconds / $0.seconds)\($0.letter)" } ?? ""
    }
}

extension AsStored<Policy> {
    package init(from reader: inout ByteReader) throws {
        let json = try reader.bytes()
        self.init(try Policy(stored: json), readFrom: json)
    }

    package func write(to writer: inout ByteWriter) { writer.bytes(bytes ?? Array(wrappedValue.json.utf8)) }
}
