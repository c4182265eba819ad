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
        let times = [idleLockSeconds, managed?.maxOfflineSeconds, managed?.signInEverySeconds].compactMap { $0 }
        try require(times.allSatisfy { 1...3650 * 86400 ~= $0 }, "a time is from a second to ten years")
        try require(1...10 ~= pinTries && 1...1000 ~= managed?.baselineTries ?? 1, "tries are bounded")
        try require(minPasswordLength >= 1 && minPasscodeLength >= 6, "a secret has a minimum")
        try require(kdfParameters?.isWithinBounds != false, "stretching is bounded")
        try require(1...Limits.ways ~= unlockWith.count && namedKinds.allSatisfy(\.isWellFormed), "ways are sound")
        for case .way(let way) in unlockWith {
            try require(1...Limits.kindsPerWay ~= way.kinds.count, "a way has a few kinds")
            try require(Set(way.kinds).count == way.kinds.count, "no kind holds two shares of a way")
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
        let managed = #"{"maxOfflineAge": "14d", "signInEvery": "12h", "baselineTries": 20, "idleLock": "90s"}"#
        return ["{}".bytes, Policy().json.bytes, full.bytes, "\u{feff}{}".bytes, #"{"pinTries": 1}"#.wide]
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
        let ways = policy.ways(
            among: (policy.namedKinds + [policy.baseline, "recovery"]).map { ($0, strength(of: $0)) })
        try require(ways.contains(main) && main.holds(policy.baseline) && !main.holds("pin"), "the main way is a proof")
        try require(isManaged || ways.contains(Way(["recovery"])), "the recovery key opens a personal vault")
    }
}
