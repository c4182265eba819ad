import MortiseCore

/// One version of the administrator's policy.
struct IssuedPolicy: Sendable {
    let version: Int64
    /// As it was written, so that what it leaves unsaid stays so.
    let file: [UInt8]
    let policy: Policy

    var limits: Policy.Managed? { policy.managed }
}

extension Policy {
    /// Throws unless a device that signs in by `method` could be provisioned under this policy.
    func check(for method: SignIn) throws {
        var policy = self
        policy.statedSignIn = method
        try policy.checkWays()
        // Only a device can ask a plugin for its strength.
        try policy.checkMainWay { ["password", "passcode", "pin"].contains($0) ? .guessable : .strong }
    }
}

extension Store {
    func policy() throws -> IssuedPolicy {
        let (version, file) = try setting("policy")
        return IssuedPolicy(version: version, file: file, policy: try Policy(managedJSON: file))
    }

    /// Unlike the policy itself, it takes no parsing.
    func policyVersion() throws -> Int64 { try setting("policy").number }

    /// Returns the new version.
    func setPolicy(_ file: Secret) throws -> Int64 {
        let policy = try file.withExposedBytes { try Policy(managedJSON: $0) }
        try policy.check(for: signInMethod(under: policy))
        let version = serialNumber(after: try setting("policy", suffix: sql.dialect.locking).number)
        let text = file.savedText.withExposedBytes { Array($0) }
        try sql.run("UPDATE settings SET number = $1, value = $2 WHERE name = 'policy'", version, text)
        return version
    }

    /// What the present policy changes, since a file that leaves a key out puts it back to its default unseen.
    func consequences(ofReplacing former: Policy) throws -> [String] {
        var (old, new) = (former, try policy().policy)
        (old.statedSignIn, new.statedSignIn) = (try signInMethod(under: old), try signInMethod(under: new))
        var lines = zip(old.members, new.members).filter { $0.1.text != $1.1.text }.map {
            "  \($0.0): \($1.1.text), in place of \($0.1.text)"
        }
        if old.statedSignIn != new.statedSignIn, try !devices(of: nil).allSatisfy(\.isRevoked) {
            lines.append("Warning: vaults made by the other method go stale, until `mortise sign-in --reset`.")
        }
        if try new.statedSignIn == .sso && setting("sso").number == 0 {
            lines.append("Nobody can sign in until the server runs with --oidc-issuer.")
        }
        let builtIn: [Kind] = ["password", "passcode", "pin", "recovery", "fido2"]
        return lines
            + new.namedKinds.filter { !builtIn.contains($0) }.map {
                "Warning: \"\($0)\" is not built in, so it works only on devices that have such a plugin."
            }
    }

    /// The method as far as a command can know it, which has no server's options to go by.
    func signInMethod(under policy: Policy) throws -> Policy.SignIn {
        try policy.statedSignIn ?? (setting("sso").number == 0 ? .password : .sso)
    }

    /// Keeps, for ``signInMethod(under:)``, how the latest server was started.
    func record(hasProvider: Bool) throws {
        guard try (setting("sso").number != 0) != hasProvider else { return }
        _ = try sql.writing { try sql.run("UPDATE settings SET number = $1 WHERE name = 'sso'", hasProvider) }
    }

    private func setting(_ name: String, suffix: String = "") throws -> (number: Int64, value: [UInt8]) {
        let query = "SELECT number, value FROM settings WHERE name = $1" + suffix
        guard let setting = try sql.one(query, name, read: { ($0.integer(0), $0.bytes(1)) }) else {
            throw DatabaseFailure(cause: "it has lost the setting \(name.quoted).", advice: "Restore it from a backup.")
        }
        return setting
    }
}
