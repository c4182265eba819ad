import MortiseCore

extension Store {
    /// The default policy, under the keys of these groups.
    func policy(groups: [Int64] = []) throws -> IssuedPolicy {
        var layers: [(name: Name, file: [UInt8])] = []
        try sql.inBatches(
            "SELECT name, policy FROM accounts WHERE policy != '' AND number IN (", rows: groups.map { [$0] }, ")"
        ) {
            layers.append((Name(stored: $0.blob(0)), $0.blob(1)))
        }
        return try IssuedPolicy(
            default: sql.setting("policy").value, under: layers.sorted { $0.name < $1.name }.map(\.file),
            method: signInMethod)
    }

    /// The policy of a person's devices or, for a group, of someone who is in no other.
    func policy(of account: Account) throws -> IssuedPolicy {
        guard !account.name.isOfGroup else { return try policy(groups: [account.number]) }
        return try policy(groups: groupNumbers(of: account))
    }

    /// Changes the keys that `changes` gives, of the default policy or of a group's, and keeps the rest.
    ///
    /// Returns the new version. Throws if some account would be left with a policy that no device could follow.
    func updatePolicy(of group: Account?, with changes: [UInt8]) throws -> Int64 {
        var (version, file) = try sql.setting("policy", locking: true)
        let policy = try (group.map(policy(of:)) ?? policy()).policy.updated(by: changes)
        if let group {
            try updateKeys(of: group, with: SettingsValue(file: changes, called: "The policy"))
        } else {
            file = try policy.file(with: Policy.keys(in: changes, over: Policy.keys(in: file)))
        }
        version = serialNumber(after: version)
        try sql.set("policy", number: version, value: file)
        let combinations = try [[]] + groups().filter { !$0.policy.isEmpty }.map { [$0.account.number] }
        for groups in Set(try combinations + policyGroupsByAccount().values) { try checkPolicy(groups: groups) }
        return version
    }

    /// Drops all of a group's keys.
    func clearPolicy(of group: Account) throws {
        let (version, file) = try sql.setting("policy", locking: true)
        try sql.run("UPDATE accounts SET policy = '' WHERE number = $1", group.number)
        try sql.set("policy", number: serialNumber(after: version), value: file)
    }

    /// The keys that a group has of its own.
    func policyKeys(of group: Account) throws -> JSON {
        let file = try sql.one("SELECT policy FROM accounts WHERE number = $1", group.number) { $0.blob(0) } ?? []
        return file.isEmpty ? .object([]) : try file.withUnsafeBytes(JSON.init(parsing:))
    }

    /// For each account that has any, the groups with policy keys that it is in, in order of number.
    func policyGroupsByAccount() throws -> [Int64: [Int64]] {
        let query = """
            SELECT m.account, g.number FROM accounts g JOIN members m ON m.group_number = g.number
            WHERE g.kind = $1 AND g.policy != '' AND m.left_at = 0
            """
        let rows = try sql.all(query, Account.Kind.group.rawValue) { (account: $0.integer(0), group: $0.integer(1)) }
        return Dictionary(grouping: rows, by: \.account).mapValues { $0.map(\.group).sorted() }
    }

    /// Throws unless a device could be provisioned under the policy of these groups.
    func checkPolicy(groups: [Int64]) throws {
        do {
            let policy = try policy(groups: groups).policy
            try policy.check(for: signInMethod(under: policy))
        } catch let error as MortiseError where !groups.isEmpty {
            let names = try self.groups().map(\.account).filter { groups.contains($0.number) }
            throw error.explained(
                before: "With the keys of \(names.map(\.name.ownName.text.quoted).joined(separator: " and ")):")
        }
    }

    /// The sign-in method as far as a command can tell, since it cannot see the server's options.
    func signInMethod(under policy: Policy) throws -> Policy.SignIn {
        try policy.statedSignIn ?? (hasProvider() ? .sso : .password)
    }

    /// Whether the latest server was started with an identity provider.
    func hasProvider() throws -> Bool { try sql.setting("sso").number != 0 }

    func record(hasProvider: Bool) throws {
        guard try self.hasProvider() != hasProvider else { return }
        try sql.writing { try sql.set("sso", number: hasProvider ? 1 : 0, value: []) }
    }

    private func updateKeys(of group: Account, with changes: SettingsValue) throws {
        let members = try changes.members()
        if let signIn = members.first(where: { $0.key == "signIn" })?.value, !signIn.isNull {
            throw MortiseError(
                .badInput,
                "A group cannot have its own \"signIn\", since a sign-in starts before the account is known.",
                advice: "Set it in the default policy, with no --group.")
        }
        guard !members.isEmpty else { return }
        let keys = try policyKeys(of: group).patched(by: changes.json)
        let text = if case .null = keys { "" } else { keys.text }
        try sql.run("UPDATE accounts SET policy = $1 WHERE number = $2", text, group.number)
    }
}
