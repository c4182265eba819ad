import MortiseCore

/// The policy that an account's devices get: the default, under the keys of its groups.
struct IssuedPolicy: Sendable {
    /// Has only the keys that the administrator has given, so that the others follow each device's defaults.
    let file: [UInt8]
    let policy: Policy
    /// The file for a device at protocol level 1, which refuses keys that it does not know.
    let firstLevelFile: [UInt8]
    /// The level 1 file with `signInEvery` set to one second, which forces a sign-in.
    let firstLevelFileDemandingSignIn: [UInt8]
    /// The given keys that a device of level 1 does not get, or gets with another value.
    let keysBeyondFirstLevel: [String]

    /// `layers` are the groups' files, sorted by the groups' names. Where they differ, the first wins.
    init(default base: [UInt8], under layers: [[UInt8]] = [], method: (Policy) throws -> Policy.SignIn) throws {
        let policy = try layers.reversed().reduce(Policy(managedJSON: base)) { try $0.updated(by: $1) }
        let keys = try ([base] + layers).reduce([]) { try Policy.keys(in: $1, over: $0) }
        self.policy = policy
        file = layers.isEmpty ? base : policy.file(with: keys)
        let firstLevelKeys = try keys.intersection(Policy.keys(in: policy.json(knownTo: 1).utf8))
        let plain = policy.forFirstRelease(signingInBy: try method(policy))
        firstLevelFile = plain.file(with: firstLevelKeys)
        var demanding = plain
        demanding.managed?.signInEverySeconds = 1
        firstLevelFileDemandingSignIn = demanding.file(with: firstLevelKeys.union(["signInEvery"]))
        keysBeyondFirstLevel = (plain == policy ? [] : ["unlockWith"]) + keys.subtracting(firstLevelKeys).sorted()
    }
}

extension Policy {
    /// The keys to which a file gives a value, together with those of `earlier` that it does not set to `null`.
    static func keys(in file: some Collection<UInt8>, over earlier: Set<String> = []) throws -> Set<String> {
        let members = try SettingsValue(file: file, called: "The policy").members()
        return earlier.union(members.map(\.key)).subtracting(members.filter(\.value.isNull).map(\.key))
    }

    /// The policy as a file with only these keys.
    func file(with keys: Set<String>) -> [UInt8] {
        Array(JSON.object(members.filter { key, _ in keys.contains(key) }).text.utf8)
    }

    /// The nearest policy that a device of the first release, which signs in by `method`, can read.
    func forFirstRelease(signingInBy method: SignIn) -> Policy {
        var policy = self
        policy.statedSignIn = method
        guard let mainWay = try? policy.mainWay(strengthOf: { builtInKinds[$0] ?? .strong }) else { return self }
        policy = policy.withPlainWays(mainWay: mainWay)
        policy.statedSignIn = statedSignIn
        return policy
    }

    /// Throws unless a device that signs in by `method` could be provisioned under this policy.
    func check(for method: SignIn) throws {
        var policy = self
        policy.statedSignIn = method
        try policy.checkWays()
        // Only a device can ask a plugin for its strength.
        _ = try policy.mainWay { builtInKinds[$0] ?? .strong }
    }
}

/// The factors that every device has.
let builtInKinds: [Kind: Strength] = [
    "password": .guessable, "passcode": .guessable, "pin": .guessable, "recovery": .strong, "fido2": .strong,
]

extension JSON {
    /// These members with those of `patch`, at every depth. A member that the patch sets to `null` is left out.
    func patched(by patch: JSON) -> JSON {
        guard case .object(let changes) = patch, !changes.isEmpty else { return patch }
        var members: [(String, JSON)] = if case .object(let members) = self { members } else { [] }
        for (key, change) in changes {
            let value = (self[key] ?? .null).patched(by: change)
            members.removeAll { $0.0 == key }
            if case .null = value { continue }
            members.append((key, value))
        }
        return members.isEmpty ? .null : .object(members)
    }
}
