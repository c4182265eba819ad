import MortiseBase
import MortiseWire

extension Command {
    static let managed = [signIn, checkIn, sync]

    static let signIn = Command(
        synopsis: "sign-in", summary: "Sign in to the authority again",
        options: [.reset, .yes, .abandonFolders, .secretFile, .newSecretFile] + Option.managed + [
            .softwareKey, .recoveryFile, .option,
        ],
        details: """
            It renews the vault, and gives the password or passcode its tries back. A secret file has the account's
            password, then the one-time code. If that password was changed, the vault takes the new one.
            With --reset the vault is made anew from the authority's data: do that after a forgotten passcode or a lost
            TPM. Other factors must then be enrolled again. It takes --yes too unless the authority shows that it has
            everything that the vault has.
            """,
        examples: ["mortise sign-in", "mortise sign-in --reset"]
    ) { line in
        var request = Request(.signIn).with(authorityOf: line)
        request.set(.reset, if: line.has(.reset))
        request.set(.confirmed, if: line.has(.yes))
        request.set(.abandonFolders, if: line.has(.abandonFolders))
        let status = try VaultStatus(encoded: Client(line).call(request))
        console.note("Signed in. The vault is \(status.state.rawValue). \(StatusView.expiry(of: status))")
        if line.has(.reset) {
            console.note("It is made anew, and opens with: \(status.ways.joined(separator: ", ")).")
            console.note(StatusView.protection(of: status))
        } else if line.has(.newSecretFile), status.state == .locked {
            console.note("Its passcode is as it was. `mortise sign-in --reset` chooses a new one.")
        }
    }

    static let checkIn = Command(
        synopsis: "check-in", summary: "Renew a managed vault's offline window now", options: [.authorityKey],
        details: """
            The agent also does this by itself. It takes no secret, and works while the vault is locked or stale.
            If the authority has retired the key that the vault has, give the new one with --authority-key.
            """,
        examples: ["mortise check-in"]
    ) { line in
        let status = try VaultStatus(encoded: Client(line).call(Request(.checkIn).with(authorityOf: line)))
        console.note("Checked in. \(StatusView.expiry(of: status))")
    }

    static let sync = Command(
        synopsis: "sync", summary: "Fetch what has changed at the authority",
        details: "Nothing shows until all of it has arrived. If it is cut short, the next one goes on from there.",
        examples: ["mortise sync"]
    ) { line in
        let summary = try SyncSummary(encoded: Client(line).callUnlocked(Request(.sync)))
        console.note(summary == SyncSummary() ? "Up to date." : "Up to date: \(summary).")
        console.add([
            "records": .number(summary.records), "documents": .number(summary.documents),
            "removed": .number(summary.removed),
        ])
    }
}

extension Request {
    func with(authorityOf line: Invocation) -> Request {
        var request = self
        for (option, argument) in zip(Option.managed, [Argument.authority, .authorityKey, .account]) {
            if let value = line[option] { request.add(argument, value) }
        }
        return request
    }
}
