extension Policy {
    /// Reads a policy file. Throws `badInput`, naming the key, for anything unknown or out of range.
    public init(json: some Collection<UInt8>) throws {
        try self.init(SettingsValue(file: json, called: "The policy"))
    }

    /// Reads an authority's policy file.
    package init(managedJSON json: some Collection<UInt8>) throws {
        try self.init(SettingsValue(file: json, called: "The policy"), isManaged: true)
    }

    /// Reads back what ``json`` gave.
    init(stored json: [UInt8]) throws {
        let file = try SettingsValue(file: json, called: "The policy")
        try self.init(file, isManaged: file.members().contains { $0.key == "maxOfflineAge" })
    }

    package init(_ file: SettingsValue, isManaged: Bool = false) throws {
        self.init()
        managed = isManaged ? Managed() : nil
        for (key, value) in try file.members() {
            switch key {
            case "signIn": statedSignIn = try value.parse("\"password\" or \"sso\"", SignIn.init)
            case "unlockWith": unlockWith = try value.items(1...Limits.ways).map(Self.entry)
            case "factorOptions": factorOptions = try Self.factorOptions(value)
            case "idleLock": idleLockSeconds = try Self.secondsOrNever(value)
            case "pinTries": pinTries = try value.number(1...10)
            case "allowSoftwarePIN": allowSoftwarePIN = try value.flag()
            case "requireHardwareKey": requireHardwareKey = try value.flag()
            case "minPasswordLength": minPasswordLength = try value.number(1...Limits.requiredCharacters)
            case "minPasscodeLength": minPasscodeLength = try value.number(6...Limits.requiredCharacters)
            case "kdf": stretching = value.isText("calibrated") ? nil : try Self.stretching(value)
            case "maxOfflineAge", "signInEvery", "baselineTries":
                guard isManaged else { throw value.fault("is for managed vaults only") }
                try managed?.set(key, to: value)
            default: throw value.unknown(among: members.map(\.0))
            }
        }
        // A vault stores it with every key, and reads that back through here.
        guard json.utf8.count <= Limits.policyFileBytes else {
            throw file.fault("is larger than \(Limits.policyFileBytes >> 10) KiB with every key written out")
        }
    }

    /// The policy as a file, with every key.
    public var json: String { JSON.object(members).page }

    package var members: [(String, JSON)] {
        let ways = unlockWith.map { JSON.string($0.way?.description ?? "*") }
        let options = factorOptions.sorted { $0.key.description < $1.key.description }.map { kind, options in
            (kind.description, JSON.object(options.sorted(by: <).map { ($0, .string($1)) }))
        }
        let kdf = stretching.map { JSON(["memoryMiB": .number($0.memoryMiB), "passes": .number($0.passes)]) }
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

    private static func factorOptions(_ value: SettingsValue) throws -> [Kind: [String: String]] {
        try value.members().reduce(into: [:]) { all, member in
            guard Kind(member.key).isWellFormed else { throw member.value.fault("does not name a kind") }
            all[Kind(member.key)] = try member.value.members().reduce(into: [:]) { options, option in
                options[option.key] = try option.value.parse("text") { $0 }
            }
        }
    }

    private static func stretching(_ value: SettingsValue) throws -> Stretching {
        let expected = "\"calibrated\" or like {\"memoryMiB\": 64, \"passes\": 3}"
        return try value.members(expecting: expected).reduce(into: .floor) { cost, member in
            switch member.key {
            case "memoryMiB": cost.memoryMiB = try member.value.number(Stretching.memoryBounds)
            case "passes": cost.passes = try member.value.number(Stretching.passBounds)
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
