import MortiseCore
import MortiseTerminal

extension Command {
    static let policySet = Command(
        synopsis: "policy set FILE", summary: "Change the default policy, or a group's keys", options: [.group],
        details: """
            The file is JSON. A key that it leaves out keeps its value, and `null` gives the default. `policy show` prints
            them all. A device takes the new policy at its next check-in. For example:

              {"maxOfflineAge": "7d", "signInEvery": "90d", "idleLock": "15m", "unlockWith": ["*", "pin"]}

            A group's keys lie over the default policy, and `null` takes one of them away. Where two groups of one
            account differ, the first by name wins.
            """
    ) { line in
        let file = try InputFile.contents(of: line[0], atMost: Limits.policyFileBytes)
        let consequences = try line.folder.evenIfFull { store in
            try store.sql.writing {
                _ = try store.sql.setting("policy", locking: true)
                let group = try line.chosenGroup.map(store.requireAccount)
                let groups = group.map { [$0.number] } ?? []
                let former = try store.policy(groups: groups).policy
                let version = try store.updatePolicy(of: group, with: file.withExposedBytes { Array($0) })
                try store.auditCommand(.policySet, account: group?.name, "version \(version)")
                return try store.consequences(ofReplacing: former, by: store.policy(groups: groups).policy)
            } + store.warningsOfOldDevices()
        }
        note("The policy is set. Each device takes it at its next check-in.")
        consequences.forEach(note)
    }

    static let policyShow = Command(
        synopsis: "policy show", summary: "Print the policy, with every key", options: [.account, .group, .json],
        details:
            "With --account it is the policy of that account's devices. With --group it is only the group's own keys."
    ) { line in
        guard !line.has(.account) || !line.has(.group) else {
            throw MortiseError(.badInput, "Give either --account or --group.", advice: "Leave one out.")
        }
        let store = try line.folder.open()
        if let group = try line.chosenGroup { return try show(store.policyKeys(of: store.requireAccount(group)).page) }
        let account = try line.chosenAccount.map(store.requireAccount)
        var policy = try (account.map(store.policy(of:)) ?? store.policy()).policy
        policy.statedSignIn = try store.signInMethod(under: policy)
        try show(policy.json)
        if let account { try store.warningsOfOldDevices(of: account).forEach(note) }
    }
}

extension Store {
    /// Names the devices that are too old for some key of their policy.
    func warningsOfOldDevices(of account: Account? = nil) throws -> [String] {
        let old = try devices(of: account).filter { !$0.unfollowedKeys.isEmpty }
        guard !old.isEmpty else { return [] }
        let shown = old.prefix(20).map {
            "  \($0.id) of \($0.account.text.quoted) cannot follow \($0.unfollowedKeys.joined(separator: ", "))"
        }
        return [
            "Warning: \(old.count.counting("device")) with Mortise 0.1.0 cannot follow all of the policy until upgraded:"
        ]
            + shown + (old.count > shown.count ? ["  `device list --cannot-follow` has them all."] : [])
    }

    /// The keys that changed, and what the administrator should know of the effects.
    fileprivate func consequences(ofReplacing former: Policy, by policy: Policy) throws -> [String] {
        var old = former
        var new = policy
        old.statedSignIn = try signInMethod(under: old)
        new.statedSignIn = try signInMethod(under: new)
        var lines = new.changes(since: old).map { "  " + $0 }
        if lines.isEmpty { lines = ["No policy key has changed."] }
        if old.statedSignIn != new.statedSignIn, try !devices().allSatisfy(\.isRevoked) {
            lines.append("Warning: vaults made by the other method go stale, until `mortise sign-in --reset`.")
        }
        if try new.statedSignIn == .sso && !hasProvider() {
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
}
