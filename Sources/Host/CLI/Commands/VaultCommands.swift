import Glibc
import MortiseBase
import MortiseWire

extension Command {
    static let basics = [setup, initialize, unlock, lock, status]
    static let safekeeping = [backup, restore, recover, rebind, importFile, export, destroy]

    static let initialize = Command(
        synopsis: "init", summary: "Make a vault, and print its recovery key",
        options: [.policy, .option, .recoveryFile, .newSecretFile, .softwareKey] + Option.managed + [.secretFile],
        details: """
            The recovery key is shown only this once, and you type part of it back. With --recovery-file it goes to a
            new file instead; without, alone to standard output. Keep it away from this machine. The vault is bound to
            the TPM if there is one, and is left unlocked.

            If the policy's main way has a plugin, --option gives it its options. With several, write `--option tang.url=…`,
            and with one kind twice, `--option tang.1.url=… --option tang.2.url=…`.

            With an authority, given here or by the machine's administrator, you sign in and get a managed vault: the
            offline copy of your account. --secret-file then has the account's password and the one-time code.
            """,
        examples: [
            "mortise init", "mortise init --new-secret-file password.txt --recovery-file /media/stick/recovery-key.txt",
            "mortise init --authority https://vault.example.com --authority-key \"$KEY\" --account \"$USER\"",
        ]
    ) { line in
        if let advice = Adoption.advice {
            console.note(advice)
            // A new vault would hide that one, and could not be merged with it.
            if !line.has(.newSecretFile),
                try Terminal()?.asks("Make a new, empty vault anyway?", usually: false) == false
            {
                throw MortiseError(.cancelled, "No vault was made.", advice: advice)
            }
        }
        let keyOutput = RecoveryKeyOutput(line)
        try keyOutput.checkFile()
        var request = try Request(.provision).with(policyAt: line[.policy]).with(authorityOf: line)
        // Only the agent knows whether the vault will be a managed one, which needs no recovery key.
        request.set(.discardsOutput, if: keyOutput.isDiscarded)
        let status: VaultStatus
        let client = Client(line)
        do { status = try VaultStatus(encoded: client.call(request)) } catch let error as MortiseError
            where error.code == .failed && keyOutput.isOutputEmptied
        {
            if let state = try? client.status().state, state != .unenrolled { keyOutput.noteIfEmptied() }
            throw error
        }
        console.note("The vault is made, and unlocked. Store something with `mortise put NAME`.")
        console.note(
            status.managed == nil
                ? "It is a personal vault: the only copy of its data, with no remote revocation."
                : "It is a managed vault: its authority can read the data, and revoke this device. "
                    + StatusView.expiry(of: status))
        console.note(StatusView.protection(of: status))
        if let reminder = status.backupReminder { console.note("\(reminder.message) \(reminder.hint ?? "")") }
    }

    static let unlock = Command(
        synopsis: "unlock", summary: "Unlock the vault", options: Option.proof,
        details: """
            Without --with, a terminal is offered a security key that is plugged in, then the PIN, then the main way;
            Enter alone skips the PIN. A script gets the main way. The way is checked even if the vault is unlocked.
            """,
        examples: [
            "mortise unlock", "mortise unlock --with recovery", "mortise unlock --with pin --secret-file - < pin.txt",
        ]
    ) { line in
        try Client(line).call(Request(.unlock))
        console.note("Unlocked.")
    }

    static let lock = Command(
        synopsis: "lock", summary: "Lock the vault, and cancel any unlock under way", options: [.screen],
        details: """
            It locks encrypted folders too, except a home, which waits for the last logout. If open files keep a folder
            readable, it locks all else, names what holds them, and fails.
            """,
        examples: ["mortise lock", "mortise lock --screen"]
    ) { line in
        let result = try Client(line).call(Request(.lock, [.screen: line[.screen]]))
        if result.count > 0 { try checkLocked([FolderStatus](encoded: result)) }
        console.note("Locked.")
    }

    static let status = Command(
        synopsis: "status", summary: "Show the vault's state, its protection and its factors",
        examples: ["mortise status", "mortise status --json | jq -r .state"]
    ) { line in
        let status = try Client(line).status()
        try console.show(StatusView.text(status), json: StatusView.json(status))
        if let advice = Adoption.advice, status.state == .unenrolled { console.note(advice) }
    }

    static let recover = Command(
        synopsis: "recover", summary: "Set a new password with the recovery key, here or on a new machine",
        options: [.with, .secretFile, .newSecretFile, .dropFactors, .policy, .option, .softwareKey],
        details: """
            If the vault's device key is here, all other factors are kept. After a cleared TPM or on a new machine,
            security keys and strong plugins are kept without being at hand, and a PIN is dropped; it lists them before
            it asks for the new password. Give --drop-factors if the folder is old, and may list a key that is lost.

            If the main way needs a security key and yours is missing, a new one is enrolled if one is plugged in. To do
            without, give --policy a file with {"unlockWith": null}. A vault leaves a TPM for a software device key
            only with --software-key. --option enrols the main way's plugin anew, even if the policy fixes another value.

            --with names one of the policy's "recoverWith" ways, such as fido2+fido2, in place of the recovery key.
            """,
        examples: ["mortise recover", "mortise recover --secret-file recovery-key.txt --new-secret-file password.txt"]
    ) { line in
        var request = try Request(.recover).with(policyAt: line[.policy])
        request.set(.dropFactors, if: line.has(.dropFactors))
        let status = try VaultStatus(encoded: Client(line).call(request))
        console.note("The vault is recovered, and unlocked. It opens with: \(status.ways.joined(separator: ", ")).")
        console.note(StatusView.protection(of: status))
    }

    static let rebind = Command(
        synopsis: "rebind", summary: "Move the vault onto the TPM, or off it",
        options: Option.proof + [.newSecretFile, .softwareKey],
        details: """
            It needs a proof, and replaces the vault's key. Records, the password, the recovery key and security keys
            stay, and need not be at hand. A PIN must be enrolled again. With `--with recovery` it asks for a new password.
            """,
        examples: ["mortise rebind", "mortise rebind --software-key"]
    ) { line in
        let status = try VaultStatus(encoded: Client(line).call(Request(.rebind)))
        console.note("The vault is moved. It opens with: \(status.ways.joined(separator: ", ")).")
        console.note(StatusView.protection(of: status))
        guard status.protection != .software else { return }
        console.note("Copies of the disk from before can still be guessed at. If there are any, run `mortise passwd`.")
    }

    static let restore = Command(
        synopsis: "restore FILE", summary: "Make a vault from a backup, with its recovery key and a new password",
        options: [.with, .secretFile, .newSecretFile, .policy, .option, .softwareKey],
        details: """
            There must be no vault. --with names one of the policy's "recoverWith" ways in place of the recovery key, and
            the factors that you use for it stay enrolled. Enrol all others again afterwards.

            If the main way needs a security key and you have none, give --policy a file with {"unlockWith": null}.
            --option is for a plugin in the main way, even if the policy fixes another value.
            """,
        examples: ["mortise restore /media/stick/vault.backup", "mortise restore vault.backup --with fido2+fido2"]
    ) { line in
        guard line[0] != "-" || ![line[.secretFile], line[.newSecretFile]].contains("-") else {
            throw MortiseError(.badInput, "Standard input cannot hold both the backup and the secrets.")
        }
        try restoreVault(from: line[0], by: Client(line), for: line)
    }

    static func restoreVault(from path: String, by client: Client, for line: Invocation) throws {
        let request = try Request(.restore).with(policyAt: line[.policy])
        let result = try client.call(request, input: .file(openInput(path)), progress: "Restoring")
        let status = try VaultStatus(encoded: result)
        console.note("The vault is restored, and unlocked. The recovery key stays the same.")
        let lack =
            line[.with] ?? "recovery" == "recovery"
            ? "No other factor is kept" : "Only the factors that you just used are kept"
        console.note("\(lack). Enrol any others that you had again, with `mortise factor add`.")
        console.note(StatusView.protection(of: status))
    }

    static let destroy = Command(
        synopsis: "destroy", summary: "Erase the vault for good",
        options: [.yes, .user, .abandonFolders] + Option.proof,
        details: """
            Without --yes it only names the folder and what would be lost. For a personal vault, the system agent asks all
            but root for a proof. Run by root on a revoked user, it clears the tombstone.
            """,
        examples: ["mortise destroy", "mortise destroy --yes"]
    ) { line in
        let request = Request(
            .destroy, [.user: line[.user], .confirmed: line[.yes], .abandonFolders: line[.abandonFolders]])
        console.note(try Finding(encoded: Client(line).call(request)).message)
    }
}
