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

    private mutating func set(_ key: String, to value: SettingsValue) throws {
        switch key {
        case "signIn": statedSignIn = try value.parse("\"password\" or \"sso\"", SignIn.init)
        case "unlockWith": unlockWith = try value.items(1...Limits.ways).map(Self.entry)
        case "factorOptions": factorOptions = try Self.factorOptions(value, over: factorOptions)
        case "idleLock": idleLockSeconds = try Self.secondsOrNever(value)
        case "pinTries": pinTries = try value.number(1...10)
        case "allowSoftwarePIN": allowSoftwarePIN = try value.flag()
        case "requireHardwareKey": requireHardwareKey = try value.flag()
        case "minPasswordLength": minPasswordLength = try value.number(1...Limits.requiredCharacters)
        case "minPasscodeLength": minPasscodeLength = try value.number(6...Limits.requiredCharacters)
        case "kdf":
            kdfParameters =
                value.isText("calibrated") ? nil : try Self.kdfParameters(value, over: kdfParameters ?? .floor)
        case "keepVersions": keepVersions = try value.number(0...Limits.keptVersions)
        case "keepDeleted": keepDeletedSeconds = try Self.seconds(value)
        case "maxOfflineAge", "signInEvery", "baselineTries":
            guard managed != nil else { throw value.fault("is for managed vaults only") }
            try managed?.set(key, to: value)
        default: throw value.unknown(among: members.map(\.0))
        }
    }

    private mutating func reset(_ key: String, namedBy null: SettingsValue) throws {
        switch key {
        // Its default is to be unstated, which no value says.
        case "signIn": statedSignIn = nil
        default:
            let defaults = try SettingsValue(file: Policy(isManaged: managed != nil).json.utf8, called: "The policy")
            // For a key that has no default here, `set` explains what is wrong with it.
            try set(key, to: defaults.members().first { $0.key == key }?.value ?? null)
        }
    }

    /// Devices of every release must be able to store the policy with all of their keys written out.
    private func checkSize(of file: SettingsValue) throws {
        guard JSON.object(members(knownTo: 1)).page.utf8.count <= Limits.policyFileBytes else {
            throw file.fault("is larger than \(Limits.policyFileBytes >> 10) KiB with every key written out")
        }
    }

    /// The policy as a file, with every key.
    public var json: String { JSON.object(members).page }

    /// The format whose keys are all the keys that this release knows.
    package static let format = 2

    /// The format that introduced each key that format 1 lacks.
    private static let laterKeys = ["keepVersions": 2, "keepDeleted": 2]

    /// The policy as a file for a device that knows the keys of `format`, and would refuse any other.
    ///
    /// It leaves `signIn` out unless that was stated, so that the device goes by how it signed in.
    package func json(knownTo format: Int) -> String {
        JSON.object(members(knownTo: format).filter { key, _ in key != "signIn" || statedSignIn != nil }).page
    }

    private func members(knownTo format: Int) -> [(String, JSON)] {
        members.filter { key, _ in Self.laterKeys[key, default: 1] <= format }
    }

    package var members: [(String, JSON)] {
        let ways = unlockWith.map { JSON.string($0.way?.description ?? "*") }
        let options = factorOptions.sorted { $0.key.description < $1.key.description }.map { kind, options in
            (kind.description, JSON.object(options.sorted(by: <).map { ($0, .string($1)) }))
        }
        let kdf = kdfParameters.map { JSON(["memoryMiB": .number($0.memoryMiB), "passes": .number($0.passes)]) }
        return [
            ("signIn", .string(signIn.rawValue)),
            ("unlockWith", .array(ways)),
            ("factorOptions", .object(options)),
            ("idleLock", .string(idleLockSeconds.map(Self.duration) ?? "never")),
            ("pinTries", .number(pinTries)),
            ("allowSoftwarePIN", .bool(allowSoftwarePIN)),
            ("requireHardwareKey", .bool(requireHardwareKey)),
            ("minPasswordLength", .number(minPasswordLength)),
            ("minPasscodeLength", .number(minPasscodeLength)),
            ("kdf", kdf ?? .string("calibrated")),
            ("keepVersions", .number(keepVersions)),
            ("keepDeleted", .string(Self.duration(keepDeletedSeconds))),
        ] + (managed?.members ?? [])
    }

    private static func entry(_ value: SettingsValue) throws -> Entry {
        try value.parse("\"*\", or up to \(Limits.kindsPerWay) different kinds joined by \"+\"") { text in
            if text == "*" { return .anyKind }
            let kinds = Way.words(of: text).map { Kind($0) }
            let isValid = kinds.allSatisfy(\.isWellFormed) && Set(kinds).count == kinds.count
            return isValid && kinds.count <= Limits.kindsPerWay ? .way(Way(kinds)) : nil
        }
    }

    /// An option that is left out stays. `null` removes an option or a kind, and `{}` all that it stands for.
    private static func factorOptions(_ value: SettingsValue, over former: [Kind: [String: String]]) throws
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

    private static func kdfParameters(_ value: SettingsValue, over former: KDFParameters) throws -> KDFParameters {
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

    fileprivate static func secondsOrNever(_ value: SettingsValue) throws -> Int? {
        value.isText("never") ? nil : try seconds(value, or: "\"never\" or ")
    }

    fileprivate static func seconds(_ value: SettingsValue, or alternative: String = "") throws -> Int {
        let expected = "a time like \"90s\", \"15m\", \"12h\" or \"14d\", up to \(Limits.policyDays)d"
        return try value.parse(alternative + expected) { text in
            guard let unit = units.first(where: { $0.letter == text.last }), let count = Int(text.dropLast()),
                1...Limits.policyDays * 86400 / unit.seconds ~= count
            else { return nil }
            return count * unit.seconds
        }
    }

    fileprivate static func duration(_ seconds: Int) -> String {
        units.first { seconds.isMultiple(of: $0.seconds) }.map { "\(seconds / $0.seconds)\($0.letter)" } ?? ""
    }
}

extension Policy.Managed {
    fileprivate mutating func set(_ key: String, to value: SettingsValue) throws {
        switch key {
        case "maxOfflineAge": maxOfflineSeconds = try Policy.seconds(value)
        case "signInEvery": signInEverySeconds = try Policy.secondsOrNever(value)
        default: baselineTries = try value.number(1...Limits.baselineTries)
        }
    }

    fileprivate var members: [(String, JSON)] {
        [
            ("maxOfflineAge", .string(Policy.duration(maxOfflineSeconds))),
            ("signInEvery", .string(signInEverySeconds.map(Policy.duration) ?? "never")),
            ("baselineTries", .number(baselineTries)),
        ]
    }
}
