import MortiseBase

extension SetupStep {
    static let setup = [systemAgent, restore, vault, key, spareKey, login, keyring, sshKeys, backups, home]

    /// It comes first, so that the vault is made where logins will look for it.
    private static let systemAgent = SetupStep(title: "System agent") { found in
        switch found.systemAgent {
        case .on: return .done("It is running.")
        case .missing:
            return .unavailable("It needs the package, systemd and no MORTISE_HOME. A personal agent serves you.")
        case .off:
            let others = found.hasOtherUsers ? " Other users who have a vault must then run `mortise adopt`." : ""
            return found.offer(
                "It keeps everyone's vaults, reaches the TPM, and lets a login unlock.\(others)",
                [.root("systemctl", "enable", "--now", "mortised")]
            ) {
                $0.systemAgent = .on
                if $0.vault == .locked || $0.vault == .unlocked { $0.vault = .awaitingAdoption }
            }
        }
    }

    private static let restore = SetupStep(title: "Restore") { found in
        guard found.vault == .none, let backup = found.newestBackup else { return .irrelevant }
        return found.offer(
            "You have no vault, but you have a backup of one. Its recovery key brings it back. \(samePassword)",
            [.user(ownProgram, "restore", backup)]
        ) { $0.vault = .unlocked }
    }

    private static let vault = SetupStep(title: "Vault", isRequired: true) { found in
        func offer(_ explanation: String, _ command: ShellCommand) -> Verdict {
            found.offer(explanation, [command]) { $0.vault = .unlocked }
        }
        return switch found.vault {
        case .unlocked:
            .done(
                "It is unlocked." + (found.hiddenVault.map { " You have another in \($0), which is not in use." } ?? "")
            )
        case .unusable(let reason): .unavailable(reason)
        case .locked: offer("It is locked, and the later steps need it open.", .user(ownProgram, "unlock"))
        case .none: offer("\(samePassword) Have pen and paper ready for the recovery key.", .user(ownProgram, "init"))
        case .awaitingAdoption: offer("This moves your vault to the system agent.", .user(ownProgram, "adopt"))
        case .backedUpInHome:
            offer(
                "Your encrypted home holds a backup of your vault. The recovery key opens both. \(samePassword)",
                .user(ownProgram, "folder", "recover", found.home))
        }
    }

    private static let key = SetupStep(title: "Security key") { found in
        if let key = found.securityKeys.first { return .done("\(key.label.quoted) is enrolled.") }
        let request = found.pluggedKeys == 0 ? "Plug one in before you say yes." : "Touch it each time that it blinks."
        return found.offer(
            "A FIDO2 key unlocks with a tap. \(request)", [.user(ownProgram, "factor", "add", "fido2")],
            recommended: found.pluggedKeys > 0
        ) { $0.loginFactors.append(FactorStatus(id: "", kind: "fido2", label: "Security key")) }
    }

    private static let spareKey = SetupStep(title: "Spare key") { found in
        guard let first = found.securityKeys.first else { return .irrelevant }
        if let spare = found.securityKeys.dropFirst().first { return .done("\(spare.label.quoted) is enrolled.") }
        let label = first.label == "Spare key" ? "New key" : "Spare key"
        return found.offer(
            "A second key, kept elsewhere, stands in if you lose the first. Plug it in before you say yes.",
            [.user(ownProgram, "factor", "add", "fido2", "--label", label)], recommended: found.pluggedKeys > 1
        ) { $0.loginFactors.append(FactorStatus(id: "", kind: "fido2", label: label)) }
    }

    private static let login = SetupStep(title: "Login") { found in
        guard found.systemAgent == .on else { return .unavailable("It needs the system agent.") }
        guard found.hasLoginLines || found.loginProfile == .off else {
            return .unavailable("It needs pam-auth-update. `man pam_mortise` has the lines to add by hand.")
        }
        let isTied = found.loginFactors.contains(where: \.vouchesForLogin)
        let hasNewKey = found.securityKeys.contains { !$0.vouchesForLogin }
        var commands: [ShellCommand] = []
        var explanation: [String] = []
        if found.passwordsDiffer, !found.isManaged {
            explanation.append("The vault's password is not your login password. Give its present one, and then that.")
            commands.append(.user(ownProgram, "passwd"))
        }
        // Until a key is tied, a trial asks for the password. So that is tried first, and the key afterwards.
        let trial = ShellCommand(
            words: [found.loginTrial, found.user] + (found.opensWithPassword ? [] : ["--may-stay-locked"]),
            needsRoot: true)
        if !found.hasLoginLines {
            explanation.append(
                "Logging in will unlock the vault, and your password keeps working. You first log in to a private copy "
                    + "of the new PAM stack, which takes effect only if that works. That locks the vault for a moment.")
            if !(isTied && hasNewKey) { commands.append(trial) }
        }
        if hasNewKey {
            // The tie covers every factor, so each is named. A program that runs as the user may have enrolled one.
            let labels = found.loginFactors.map(\.label.quoted).joined(separator: ", ")
            explanation.append("These will log you in, and pass sudo and screen locks: \(labels).")
            if found.hasOtherLoginLines { explanation.append(secondFactorWarning) }
            commands += [.root(ownProgram, "login", "enable", found.user)] + (found.hasLoginLines ? [] : [trial])
        }
        if !found.hasLoginLines {
            commands += [.root("pam-auth-update", "--enable", "mortise"), .user(ownProgram, "unlock")]
        }
        guard !commands.isEmpty else {
            return found.hasLinesForEveryLogin
                ? .done("A login with the vault's password unlocks it.")
                : .unavailable("PAM has lines of Mortise's, but not for every login. `mortise doctor` checks them.")
        }
        return found.offer(
            explanation.joined(separator: " "), commands, recommended: !(hasNewKey && found.hasOtherLoginLines)
        ) { survey in
            survey.passwordsDiffer = false
            if !found.hasLoginLines {
                survey.loginProfile = .on
                survey.hasLinesForEveryLogin = true
            }
            for index in survey.loginFactors.indices where hasNewKey {
                survey.loginFactors[index].vouchesForLogin = true
            }
        }
    }

    private static let keyring = SetupStep(title: "Keyring") { found in
        switch found.keyring {
        case .on: .done("Apps keep their secrets in the vault.")
        case .missing: .unavailable("Run this again in your desktop session.")
        case .off:
            found.offer(
                "Your apps' secrets are copied into the vault, and open with it. The old keyring may ask for its password, and its files stay.",
                [.user(ownProgram, "desktop", "enable")]
            ) { $0.keyring = .on }
        }
    }

    private static let sshKeys = SetupStep(title: "SSH keys") { found in
        guard found.keyring == .on, !found.newSSHKeys.isEmpty else { return .irrelevant }
        return found.offer(
            "Your SSH agent will have these while the vault is unlocked. Each passphrase is asked for once.",
            found.newSSHKeys.map { .user(ownProgram, "ssh", "add", $0) }, recommended: !found.isManaged
        ) { $0.newSSHKeys = [] }
    }

    private static let backups = SetupStep(title: "Backups") { found in
        guard !found.isManaged else { return .irrelevant }
        let now = ShellCommand.user(ownProgram, "backup", "--into", found.backupFolder)
        switch found.backupTimer {
        case .on where found.hasBackup: return .done("One is made every day, in \(found.backupFolder).")
        case .on: return found.offer("None opens with your present recovery key.", [now]) { $0.hasBackup = true }
        case .missing:
            return .unavailable("Daily ones need the package and systemd. `mortise backup FILE` makes one now.")
        case .off:
            return found.offer(
                "One now, and one every day. Have your file backup tool copy that folder to another disk.",
                [now, .user("systemctl", "--user", "enable", "--now", "mortise-backup.timer")]
            ) {
                $0.backupTimer = .on
                $0.hasBackup = true
            }
        }
    }

    private static let home = SetupStep(title: "Home folder") { found in
        var commands = [afterLogout(of: found.user, folder: "create")]
        switch found.homeEncryption {
        case .byMortise: return .done("It is encrypted, and opens when you log in.")
        case .awaitingEncryption: return .done(homeInstructions)
        case .impossible, .byAnother, .awaitingDecryption: return .irrelevant
        case .needsFeature(let device): commands.insert(.root("tune2fs", "-O", "encrypt", device), at: 0)
        case .possible: break
        }
        guard found.systemAgent == .on, found.hasLinesForEveryLogin, !found.passwordsDiffer else {
            return .unavailable("Encrypting it needs a login that unlocks the vault.")
        }
        return found.offer(
            "Encrypt all of \(found.home), so that only your login opens it. The disk needs room for a copy of it. "
                + "While you are logged out, sshd cannot read your authorized_keys, nor cron your files.",
            commands, recommended: false
        ) { $0.homeEncryption = .awaitingEncryption }
    }

    private static let secondFactorWarning =
        "PAM has lines of Mortise's that `setup` did not add. If they demand a second factor, every login will then "
        + "need one of these, and your password will no longer do over SSH."
    private static let samePassword = "Give the vault your login password, so that logging in can unlock it."
}
