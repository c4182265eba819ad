import MortiseBase
import MortiseWire

extension Command {
    static let logins = [loginEnable, loginDisable]

    static let adopt = Command(
        synopsis: "adopt", summary: "Move your personal agent's vault to the system agent",
        options: Option.proof + [.newSecretFile, .softwareKey],
        details: """
            It needs a proof. Records, the password, the recovery key and security keys come along, and need not be at
            hand. A PIN must be enrolled again. With `--with recovery` it asks for a new password. The personal vault is
            erased once the system agent has it all.
            """,
        examples: ["mortise adopt"]
    ) { line in
        let status = try Adoption(client: Client(line)).run()
        console.note(
            "The system agent has the vault now, unlocked. It opens with: \(status.ways.joined(separator: ", ")).")
        console.note(StatusView.protection(of: status))
        console.note("For a login to unlock it, its password must be the login's. `mortise passwd` changes it.")
        if environment("MORTISE_HOME") != nil { console.note("Unset MORTISE_HOME to use it.") }
    }

    static let vaults = Command(
        synopsis: "vaults", summary: "As root, list every user's vault, those of deleted or renamed accounts too",
        details: "`mortise destroy --user` takes the name of a vault as well as that of a user.",
        examples: ["sudo mortise vaults"]
    ) { line in
        let entries = try [VaultDirectoryEntry](encoded: Client(line).call(Request(.vaults)))
        let rows = entries.map { [$0.slot, $0.name, "\($0.uid)", $0.hasAccount ? "exists" : "deleted or renamed"] }
        let items = entries.map {
            JSON([
                "vault": .string($0.slot), "user": .string($0.name), "uid": .number($0.uid),
                "accountExists": .bool($0.hasAccount),
            ])
        }
        try console.show(Table.text([["VAULT", "USER", "UID", "ACCOUNT"]] + rows), json: ["vaults": .array(items)])
        if let orphan = entries.first(where: { !$0.hasAccount }) {
            console.note(
                "No account has the name and UID of \(orphan.slot). If that account was renamed or renumbered, "
                    + "run `mortise vaults assign \(orphan.slot) USER`.")
        }
    }

    static let vaultsAssign = Command(
        synopsis: "vaults assign VAULT USER", summary: "As root, give a vault to its renamed or renumbered account",
        details: """
            VAULT is a name from `mortise vaults`, whose account must be gone. All its factors still unlock it, but none
            logs in until you run `mortise login enable` again.
            """,
        examples: ["sudo mortise vaults assign 1000-alice alicia"]
    ) { line in
        try Client(line).call(Request(.assignVault, [.name: line[0], .user: line[1]]))
        console.note("The vault is \(line[1])'s now. For its factors to log in, run `mortise login enable \(line[1])`.")
    }

    static let loginEnable = Command(
        synopsis: "login enable USER", summary: "As root, let a user's present factors log them in",
        details: """
            Read the list that it prints: each of those can then pass for the user wherever PAM has the login line. A
            factor that is enrolled or changed later needs this again. The password alone never logs in, and
            the recovery key only where the login line has the option `recovery`.
            """,
        examples: ["sudo mortise login enable \"$USER\""]
    ) { line in
        let ties = try Ties(encoded: Client(line).call(Request(.tie, [.user: line[0]])))
        let tied = ties.factors
        if let signIn = ties.signIn {
            console.note(
                "Where the login line has sign_in, the account \(signIn.account.quoted) at \(signIn.authority) "
                    + "can now log in as \(line[0]).")
        }
        console.note(
            tied.isEmpty
                ? "\(line[0]) has no factor that can log in. Have them run `mortise factor add`, then run this again."
                : "These can now log in as \(line[0]), and pass sudo and screen locks, wherever PAM has the login line:"
        )
        try console.show(
            tied.isEmpty ? "" : StatusView.table(tied), json: ["factors": .array(tied.map(StatusView.json))])
        if ties.hasRecoveryKey {
            console.note("The recovery key stands in for them where the login line has the option `recovery`.")
        }
        for key in tied
        where key.kind == "fido2" && key.options["uv"] == "off" && key.isEnoughAlone && key.reason == nil {
            console.note(
                "A bare tap of \(key.label.quoted) is enough, and unlocks the vault too: whoever has that key at this "
                    + "machine needs no PIN or password. To ask for its PIN, enrol it with `--option uv=required`.")
        }
    }

    static let loginDisable = Command(
        synopsis: "login disable USER", summary: "As root, stop a user's factors from logging them in",
        examples: ["sudo mortise login disable \"$USER\""]
    ) { line in
        do { try Client(line).call(Request(.untie, [.user: line[0]])) } catch let error as MortiseError
            where error.code == .unavailable
        {
            console.note("With no agent, remove the user's file from /var/lib/mortise/ties, which does the same.")
            throw error
        }
        console.note("No factor can log in as \(line[0]) now. They all still unlock the vault.")
    }
}
