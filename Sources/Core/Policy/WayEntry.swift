/// One entry of a policy's `unlockWith`.
package struct WayEntry: Equatable, Sendable {
    /// `{"any": 2, "of": ["password", "fido2", "tang"]}`.
    package struct Threshold: Equatable, Sendable {
        package let count: Int
        package let kinds: [Kind]
    }

    /// `*`: any installed kind alone.
    static let anyKind = WayEntry(ways: [])

    /// The plain ways that it stands for. Empty for `*`, whose ways depend on what is enrolled.
    package let ways: [Way]
    package var threshold: Threshold?
    /// For how long after the baseline was last given the way works.
    package var withinSeconds: Int?
    /// Whether the way is tried with nobody there.
    package var isUnattended = false

    package var isAnyKind: Bool { ways.isEmpty }

    package var kinds: [Kind] { threshold?.kinds ?? ways.flatMap(\.kinds) }

    var isConditional: Bool { withinSeconds != nil || isUnattended }

    /// Whether it is `*` or different kinds joined by "+", which is all that the first release knows.
    var isPlain: Bool { threshold == nil && !isConditional && !ways.contains(where: \.repeatsKind) }

    package var json: JSON {
        if let threshold {
            return JSON(["any": .number(threshold.count), "of": .array(threshold.kinds.map { .string("\($0)") })])
        }
        let way = JSON.string(ways.first?.description ?? "*")
        guard isConditional else { return way }
        let within = withinSeconds.map { [("within", JSON.string(Policy.duration($0)))] } ?? []
        return .object([("way", way)] + within + (isUnattended ? [("unattended", .bool(true))] : []))
    }
}

extension WayEntry {
    private static let keys = ["any", "of", "way", "within", "unattended"]

    init(_ value: SettingsValue) throws {
        guard value.isObject else {
            self = value.isText("*") ? .anyKind : WayEntry(ways: [try Way(value, or: "\"*\", an object, or ")])
            return
        }
        let members = Dictionary(uniqueKeysWithValues: try value.members().map { ($0.key, $0.value) })
        if let unknown = try value.members().first(where: { !Self.keys.contains($0.key) }) {
            throw unknown.value.unknown(among: Self.keys)
        }
        if let count = members["any"], let list = members["of"], members.count == 2 {
            try self.init(any: count, of: list)
        } else if let way = members["way"], members["any"] == nil, members["of"] == nil {
            self.init(
                ways: [try Way(way)], withinSeconds: try members["within"].map { try Policy.seconds($0) },
                isUnattended: try members["unattended"]?.flag() ?? false)
        } else {
            throw value.fault(
                #"has an object that is not like {"any": 2, "of": ["password", "fido2", "tang"]}, "#
                    + #"{"way": "pin", "within": "3d"} or {"way": "tang", "unattended": true}"#)
        }
    }

    private init(any count: SettingsValue, of list: SettingsValue) throws {
        let count = try count.number(2...Limits.kindsPerWay)
        let kinds = try list.items(count...Limits.kindsPerThreshold).map { item in
            try item.parse("a list of kinds, such as \"fido2\"") { Kind($0).isWellFormed ? Kind($0) : nil }
        }
        try list.checkRepeats(among: kinds)
        self.init(
            ways: kinds.combinations(of: count).map(Way.init).distinct, threshold: Threshold(count: count, kinds: kinds)
        )
    }
}

extension Way {
    init(_ value: SettingsValue, or alternative: String = "") throws {
        self = try value.parse(alternative + "up to \(Limits.kindsPerWay) kinds joined by \"+\"") { text in
            let way = Way(stored: text)
            return way.kinds.allSatisfy(\.isWellFormed) && way.kinds.count <= Limits.kindsPerWay ? way : nil
        }
        try value.checkRepeats(among: kinds)
    }
}

extension SettingsValue {
    fileprivate func checkRepeats(among kinds: [Kind]) throws {
        for single: Kind in ["password", "passcode", "pin", "recovery"] where kinds.count(where: { $0 == single }) > 1 {
            throw fault("repeats \"\(single)\", of which a vault has only one")
        }
    }
}
