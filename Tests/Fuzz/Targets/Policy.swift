@testable import MortiseCore
@testable import MortiseEngine
@testable import MortisePolicy
@testable import MortiseStore

extension Target {
    static let policy = Target(name: "policy", parsers: [file(isManaged: false), file(isManaged: true)])
}

extension Policy {
    /// The ranges that the manual gives.
    func checkLimits() throws {
        let times =
            [idleLockSeconds, managed?.maxOfflineSeconds, managed?.signInEverySeconds].compactMap { $0 }
            + unlockWith.compactMap(\.withinSeconds)
        try require(times.allSatisfy { 1...3650 * 86400 ~= $0 }, "a time is from a second to ten years")
        try require(1...10 ~= pinTries && 1...1000 ~= managed?.baselineTries ?? 1, "tries are bounded")
        try require(minPasswordLength >= 1 && minPasscodeLength >= 6, "a secret has a minimum")
        try require(kdfParameters?.isWithinBounds != false, "stretching is bounded")
        try require(1...Limits.ways ~= unlockWith.count && namedKinds.allSatisfy(\.isWellFormed), "ways are sound")
        try require(unlockWith.flatMap(\.ways).count <= Limits.plainWays, "the plain ways are few")
        for way in unlockWith.flatMap(\.ways) + recoverWith {
            try require(1...Limits.kindsPerWay ~= way.kinds.count, "a way has a few kinds")
            try require(["password", "passcode", "pin"].allSatisfy { way.count(of: $0) < 2 }, "no secret counts twice")
        }
    }
}

private func file(isManaged: Bool) -> Parser {
    Parser {
        let full = """
            {"signIn": "sso", "unlockWith": ["fido2 + passcode", "pin", "recovery", "*"], "idleLock": "15m",
             "factorOptions": {"fido2": {"uv": "required", "\\u00e9": "\\ud83d\\udd11\\n"}}, "pinTries": 5,
             "allowSoftwarePIN": true, "requireHardwareKey": false, "minPasswordLength": 12, "minPasscodeLength": 6,
             "kdf": {"memoryMiB": 128, "passes": 4}}
            """
        let combined = """
            {"unlockWith": ["*", "fido2+fido2", {"any": 2, "of": ["password", "fido2", "fido2", "tang"]},
             {"way": "pin", "within": "3d"}, {"way": "tang", "unattended": true}],
             "recoverWith": \(isManaged ? "[]" : #"["fido2+fido2"]"#)}
            """
        let managed = #"{"maxOfflineAge": "14d", "signInEvery": "12h", "baselineTries": 20, "idleLock": "90s"}"#
        return [
            "{}".bytes, Policy().json.bytes, full.bytes, combined.bytes, "\u{feff}{}".bytes, #"{"pinTries": 1}"#.wide,
        ]
            + (isManaged ? [managed.bytes] : [])
    } check: { input in
        var policy = try refusing(with: .badInput) { try isManaged ? Policy(managedJSON: input) : Policy(json: input) }
        try policy.checkLimits()
        policy.statedSignIn = policy.signIn
        try require(try Policy(stored: policy.json.bytes) == policy, "a policy reads back as it was stored")

        func strength(of kind: Kind) -> Strength {
            ["password", "passcode", "pin"].contains(kind) ? .guessable : .strong
        }
        let main = try refusing(with: .badInput) {
            try policy.checkWays()
            return try policy.mainWay(strengthOf: strength)
        }
        let kinds = policy.namedKinds + [policy.baseline, "recovery"] + main.kinds
        let ways = policy.ways(among: kinds.map { ($0, strength(of: $0)) })
        try require(policy.timeLimit(of: main) == nil, "the main way never expires")
        let plain = policy.withPlainWays(mainWay: main)
        try require(plain.unlockWith.allSatisfy(\.isPlain), "a device of the first release can read its ways")
        try require(ways.contains(main) && main.holds(policy.baseline) && !main.holds("pin"), "the main way is a proof")
        try require(isManaged || ways.contains(Way(["recovery"])), "the recovery key opens a personal vault")
    }
}
