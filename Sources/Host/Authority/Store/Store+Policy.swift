import MortiseCore

/// One version of the administrator's policy.
struct IssuedPolicy: Sendable {
    let version: Int64
    /// Has only the keys that the administrator has given, so that the others follow each device's defaults.
    let file: [UInt8]
    let policy: Policy
    /// The file for a device at protocol level 1, which refuses keys that it does not know.
    let firstLevelFile: [UInt8]
    /// The level 1 file with `signInEvery` set to one second, which forces a sign-in.
    let firstLevelFileDemandingSignIn: [UInt8]

    init(version: Int64, file: [UInt8], method: (Policy) throws -> Policy.SignIn) throws {
        self.version = version
        self.file = file
        policy = try Policy(managedJSON: file)
        let firstLevelKeys = try Policy.keys(in: file).intersection(Policy.keys(in: policy.json(knownTo: 1).utf8))
        let plain = policy.forFirstRelease(signingInBy: try method(policy))
        firstLevelFile = plain.file(with: firstLevelKeys)
        var demanding = plain
        demanding.managed?.signInEverySeconds = 1
        firstLevelFileDemandingSignIn = demanding.file(with: firstLevelKeys.union(["signInEvery"]))
    }
}

extension Policy {
    /// The keys to which a file gives a value, together with those of `earlier` that it does not set to `null`.
    fileprivate static func keys(in file: some Collection<UInt8>, over earlier: Set<String> = []) throws -> Set<String>
    {
        let members = try SettingsValue(file: file, called: "The policy").members()
        return earlier.union(members.map(\.key)).subtracting(members.filter(\.value.isNull).map(\.key))
    }

    /// The policy as a file with only these keys.
    fileprivate func file(with keys: Set<String>) -> [UInt8] {
        Array(JSON.object(members.filter { key, _ in keys.contains(key) }).text.utf8)
    }

    /// The nearest policy that a device of the first release, which signs in by `method`, can read.
    fileprivate func forFirstRelease(signingInBy method: SignIn) -> Policy {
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
private let builtInKinds: [Kind: Strength] = [
    "password": .guessable, "passcode": .guessable, "pin": .guessable, "recovery": .strong, "fido2": .strong,
]

extension Store {
    func policy() throws -> IssuedPolicy {
        let (version, file) = try setting("policy")
        return try IssuedPolicy(version: version, file: file, method: signInMethod)
    }

    /// Cheaper than ``policy()``, since nothing is parsed.
    func policyVersion() throws -> Int64 { try setting("policy").number }

    /// Changes the keys that `changes` gives, and keeps the rest. Returns the policy before and after.
    func updatePolicy(with changes: [UInt8]) throws -> (former: Policy, new: IssuedPolicy) {
        let (version, file) = try setting("policy", suffix: sql.dialect.locking)
        let former = try Policy(managedJSON: file)
        let policy = try former.updated(by: changes)
        try policy.check(for: signInMethod(under: policy))
        let keys = try Policy.keys(in: changes, over: Policy.keys(in: file))
        let new = try IssuedPolicy(
            version: serialNumber(after: version), file: policy.file(with: keys), method: signInMethod)
        try sql.run("UPDATE settings SET number = $1, value = $2 WHERE name = 'policy'", new.version, new.file)
        return (former, new)
    }

    /// The keys that changed, and what the administrator should know of the effects.
    func consequences(ofReplacing former: Policy, by policy: Policy) throws -> [String] {
        var old = former
        var new = policy
        old.statedSignIn = try signInMethod(under: old)
        new.statedSignIn = try signInMethod(under: new)
        var lines = new.changes(since: old).map { "  " + $0 }
        if lines.isEmpty { lines = ["No key has changed."] }
        if old.statedSignIn != new.statedSignIn, try !devices(of: nil).allSatisfy(\.isRevoked) {
            lines.append("Warning: vaults made by the other method go stale, until `mortise sign-in --reset`.")
        }
        if try new.statedSignIn == .sso && setting("sso").number == 0 {
            lines.append("Nobody can sign in until the server runs with --oidc-issuer.")
        }
        if case let plain = new.forFirstRelease(signingInBy: new.signIn), plain != new {
            lines.append(
                "Warning: devices with Mortise 0.1.0 cannot follow these ways. Until they are upgraded, they get "
                    + "\"unlockWith\": \(JSON.array(plain.unlockWith.map(\.json)).text).")
        }
        return lines
            + new.namedKinds.filter { builtInKinds[$0] == nil }.map {
                "Warning: \"\($0)\" is not built in, so it works only on devices that have such a plugin."
            }
    }

    /// The sign-in method as far as a command can tell, since it cannot see the server's options.
    func signInMethod(under policy: Policy) throws -> Policy.SignIn {
        try policy.statedSignIn ?? (setting("sso").number == 0 ? .password : .sso)
    }

    /// Stores whether the latest server was started with an identity provider, for ``signInMethod(under:)``.
    func record(hasProvider: Bool) throws {
        guard try (setting("sso").number != 0) != hasProvider else { return }
        _ = try sql.writing { try sql.run("UPDATE settings SET number = $1 WHERE name = 'sso'", hasProvider) }
    }

    private func setting(_ name: String, suffix: String = "") throws -> (number: Int64, value: [UInt8]) {
        let query = "SELECT number, value FROM settings WHERE name = $1" + suffix
        guard let setting = try sql.one(query, name, read: { ($0.integer(0), $0.blob(1)) }) else {
            throw DatabaseFailure(cause: "it has lost the setting \(name.quoted).", advice: "Restore it from a backup.")
        }
        return setting
    }
}
