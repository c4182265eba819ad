extension SetupStep {
    /// The steps of `setup`, backwards. None of them destroys data, so the vault and its agent stay.
    static let undo = [decryptHome, stopBackups, restoreKeyring, untie, removeProfile]

    private static let decryptHome = SetupStep(title: "Home folder") { found in
        if found.homeEncryption == .awaitingDecryption { return .done(homeInstructions) }
        if found.homeEncryption == .awaitingEncryption {
            return found.offer(
                "A command is waiting to encrypt it once you log out. This ends that command.",
                [.root("systemctl", "stop", homeUnit(of: found.user))]
            ) { $0.homeEncryption = .possible }
        }
        guard found.homeEncryption == .byMortise else { return .irrelevant }
        return found.offer(
            "Make it an ordinary folder again, after your next logout.",
            [afterLogout(of: found.user, folder: "decrypt")],
            recommended: false
        ) { $0.homeEncryption = .awaitingDecryption }
    }

    private static let stopBackups = SetupStep(title: "Backups") { found in
        guard found.backupTimer == .on else { return .irrelevant }
        return found.offer(
            "Stop the daily backups. Those in \(found.backupFolder) stay.",
            [.user("systemctl", "--user", "disable", "--now", "mortise-backup.timer")]
        ) { $0.backupTimer = .off }
    }

    private static let restoreKeyring = SetupStep(title: "Keyring") { found in
        guard found.keyring == .on else { return .irrelevant }
        return found.offer(
            "Your apps' secrets are copied back to your former keyring.", [.user(ownProgram, "desktop", "disable")]
        ) { $0.keyring = .off }
    }

    private static let untie = SetupStep(title: "Tap to log in") { found in
        guard found.loginFactors.contains(where: \.vouchesForLogin) else { return .irrelevant }
        guard !found.hasOtherLoginLines else { return .unavailable(notBySetup) }
        return found.offer(
            "Only your password will log you in. Your keys still unlock the vault.",
            [.root(ownProgram, "login", "disable", found.user)]
        ) { for index in $0.loginFactors.indices { $0.loginFactors[index].vouchesForLogin = false } }
    }

    private static let removeProfile = SetupStep(title: "Login") { found in
        guard !found.hasOtherLoginLines else { return .unavailable(notBySetup) }
        guard found.loginProfile == .on else { return .irrelevant }
        // While the vault is unusable, its home passes for another tool's.
        guard ![.byMortise, .byAnother, .awaitingEncryption, .awaitingDecryption].contains(found.homeEncryption) else {
            return .unavailable("It stays while your home is encrypted, since nothing else would open that.")
        }
        return found.offer(
            "Take Mortise's lines out of PAM, so that logging in no longer unlocks a vault. That goes for every user, "
                + "so no login would open anyone's encrypted home.",
            [.root("pam-auth-update", "--disable", "mortise")], recommended: !found.hasOtherUsers
        ) { $0.loginProfile = .off }
    }

    private static let notBySetup = "PAM has lines of Mortise's that `setup` did not add, so this is left as it is."
}
