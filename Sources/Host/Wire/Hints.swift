import MortiseBase

extension MortiseError {
    package static let recoveryKeyDiscarded = MortiseError(
        .badInput, "The recovery key would be lost: standard output is /dev/null, or closed. Nothing was changed.",
        advice: "Add `--recovery-file FILE`, or let the key be shown.")

    /// The next step, for the person. Every error has one.
    package var hint: String {
        if let remedy { return remedy.hint }
        return switch code {
        case .failed, .unavailable, .damaged: "Run `mortise doctor` to learn more."
        case .badInput: "Run `mortise --help` to see what is expected."
        case .wrongSecret: "Run the command again, or use another way with `--with`; `mortise status` lists them."
        case .wait: "Try again later; `mortise status` says when."
        case .reconnect: "Connect to the network, then try again."
        case .unenrolled: "Run `mortise init` to make one, or `mortise restore FILE` if you have a backup."
        case .inputNeeded: "Run this at a terminal, or give the answers with `--secret-file`."
        case .refused: "Run `mortise policy show` to see what is allowed."
        case .notFound: Remedy.listRecords.hint
        case .cancelled: "Run the command again when you are ready."
        }
    }
}

/// The command that turns daily backups on.
package let enableBackupTimer = "systemctl --user enable --now mortise-backup.timer"

extension VaultStatus {
    /// What to say if a personal vault has no backup, or only an old one.
    package var backupReminder: Finding? {
        guard managed == nil, state == .locked || state == .unlocked else { return nil }
        let hint = "Run `mortise backup FILE`. For one every day, run `\(enableBackupTimer)`."
        guard lastBackup != nil else {
            return Finding(
                .note, "The vault has no backup since it was made, restored or given a new recovery key.", hint: hint)
        }
        let changes = hasChangedSinceBackup ? ", and the vault has changed since" : ""
        return overdueBackupSeconds.map {
            Finding(.note, "The last backup is \(($0 / 86400).counting("day")) old\(changes).", hint: hint)
        }
    }
}

/// How to make the login password unlock the vault again, after the two passwords have drifted apart.
package func hintAfterDrift(isManaged: Bool) -> String {
    isManaged
        ? "If the account's password at its authority has changed, run `mortise sign-in` or, failing that, "
            + "`mortise sign-in --reset`. "
            + "Otherwise set the login's to that one, and run `mortise unlock`."
        : "Run `mortise passwd`, and give the old password and then the new one. "
            + "If you have forgotten the old one, run `mortise recover`."
}

extension Remedy {
    /// The remedy in terms of the `mortise` command.
    package var hint: String {
        switch self {
        case .unlock: "Run `mortise unlock`."
        case .recover:
            "If another machine shares the vault's folder, use the vault there, since recovering would take it from that "
                + "machine; for a separate vault here, set MORTISE_HOME to a local folder. "
                + "Otherwise, run `mortise recover` with your recovery key."
        case .recoverWithPolicy: "Run `mortise recover --policy FILE` with the policy that it should have; {} will do."
        case .restoreBackup:
            "Put back a copy of its files. Or keep them somewhere safe, run `mortise destroy` (with the system agent, as "
                + "root and with `--user NAME`), then `mortise restore FILE`."
        case .rebuild:
            "Run `mortise rotate`, which rebuilds it from what can be read. If that fails: " + Remedy.restoreBackup.hint
        case .forgotten:
            "Run the command again. If it is forgotten, `mortise recover` sets a new one with your recovery key."
        case .forgottenWhenManaged:
            "Run the command again. For a forgotten passcode, `mortise sign-in --reset` loses no data. "
                + "For a forgotten password, have the administrator change it, then run `mortise sign-in`."
        case .absent(let advice):
            (advice.map { $0 + " " } ?? "")
                + "If it is lost, name another way with `--with`: one that `mortise status` lists, such as `--with recovery`."
        case .absentInRecovery(let advice):
            (advice.map { $0 + " " } ?? "")
                + "Any one will do. To do without, add `--policy FILE`, where FILE holds {\"unlockWith\": null}."
        case .agreeToSoftware:
            "If the TPM is only turned off, turn it on. To agree to a software device key, add `--software-key`."
        case .bindToHardware:
            "If this machine has a TPM, `mortise rebind` moves the vault onto it. "
                + Remedy.changePolicy.hint
        case .doWithoutHardware:
            "Use a TPM; `mortise rebind` moves a vault onto one. Or set \"requireHardwareKey\" to false, with "
                + "`mortise policy set FILE`, or with `--policy FILE` for `init`, `restore` and `recover`."
        case .destroyFirst:
            "Run `mortise status` to see it. For a second vault, set MORTISE_HOME to a new folder. `mortise destroy` erases this one."
        case .upgrade: "Install the newer Mortise."
        case .freeSpace: "Free some disk space, then try again. `mortise purge` frees what former versions take."
        case .retry: "Run the command again."
        case .listFactors: "Run `mortise factor list` to see what is enrolled."
        case .listKinds: "Run `mortise factor kinds` to see what is installed."
        case .listRecords: "Run `mortise ls` to see the names."
        case .listKeys: "Run `mortise key ls` to see the names, and with `--deleted` those that are removed."
        case .mendKeys:
            "Get it from a backup. A folder carries a copy of its own: run `mortise key rm --force NAME`, then `mortise folder recover DIR`."
        case .enroll(let kind): "Run `mortise factor add \(kind)` to enrol a new one."
        case .enrollAgain: "Enrol them again with `mortise factor add`."
        case .dropOldFactors:
            "Run `mortise recover --drop-factors` to keep none, or `mortise factor remove` to remove one."
        case .tieAgain: "Root can tie them again with `mortise login enable`."
        case .useWay(let way): "Use `--with \(way)`."
        case .changeBaseline: "Run `mortise passwd` to change it instead."
        case .changePolicy: "Changing the policy can allow it. `mortise help policy set` shows how."
        case .askAdministrator: "The policy is the authority's; `mortise policy show` prints it. Ask its administrator."
        case .checkIn: "Connect to the network, and run `mortise check-in`."
        case .signIn: "Connect to the network, and run `mortise sign-in`."
        case .signInOrReset:
            Remedy.signIn.hint + " If a passcode is forgotten, add `--reset`, which loses no data."
        case .signInAfterRevocation: "If you may still use this device, run `mortise sign-in`."
        case .signInAfterDestroy:
            "Run `mortise sign-in`. To do without one, ask root to run `mortise destroy --yes --user NAME`."
        case .signInWithNewPassword:
            "Run `mortise sign-in` with the new one. The vault keeps its data and its other factors."
        case .signInWithFormerPassword:
            "Sign in again; in a secret file, the former password is the third line. If it is forgotten, run "
                + "`mortise sign-in --reset`, which keeps the data but not the other factors."
        case .listAppHistory: "Run `mortise desktop history` to see the versions."
        case .mendAppItems:
            "Look for it in `mortise desktop history`, or in a backup. To give it up, delete the item \"(damaged)\" in Seahorse."
        case .undoAppKey: "Run `mortise sync`. If that key was removed, run `mortise key undo mortise/apps`."
        case .saveThenReset:
            "Save what you need with `mortise export`, `mortise doc get` and `mortise key get`. Then run "
                + "`mortise sign-in --reset --yes`, and bring it back with `mortise import` and `mortise doc put`."
        case .resetForNewPassword: "`mortise sign-in --reset` gives it this one."
        case .setClock: "Set the clock right. " + Remedy.checkIn.hint
        case .resetCache:
            "Connect to the network, and run `mortise sign-in --reset`. It makes the vault anew from the authority's data."
        case .sync: "Run `mortise sync`."
        case .mendPolicy: "Correct the file. `mortise help policy set` lists its keys."
        case .mendRecords:
            "Bring back an earlier version with `mortise undo NAME`, get it from a backup, or remove it with `mortise rm NAME`. `mortise rotate` names any record that has lost its name."
        case .treatAsDocument: "Put `doc` before the command, as in `mortise doc get NAME` or `mortise doc undo NAME`."
        case .saveDocuments: "Save each with `mortise doc get`."
        case .stopOtherProgram: "Stop it, then try again. On another machine, `mortise agent stop` does that."
        case .installSuffixList: "Install the package libpsl5, then run `mortise rotate`."
        case .signInInsteadOfBackup: "Its authority holds the data, and `mortise sign-in` brings it back."
        case .signInAtSystemAgent: "Run `mortise init` for the system agent, and sign in there."
        case .storeCodeKey: "Store the site's otpauth:// address, or its key, with `mortise put NAME totp`."
        case .useDefaultLength: "Leave `--length` out for 24."
        case .mendAlphabet: "Write it like `--alphabet 'a-z0-9!?'`, with any dash of its own last."
        case .listDocuments: "Run `mortise doc ls` to see the names."
        case .mendDocuments:
            "Bring back an earlier version with `mortise doc undo NAME`, get it from a backup, or remove it with `mortise doc rm NAME`. `mortise rotate` names any document that has lost its name."
        case .inspectDamage:
            "Run `mortise unlock`, which is all that a copy made during writes needs. Then `mortise doctor` names what is damaged."
        case .listVersions: "Run `mortise history NAME`, or `mortise doc history NAME`, to see what is kept."
        case .mendHistory:
            "Run `mortise rotate`, which sets a record's aside, or destroy them with `mortise purge` or `mortise doc purge`."
        case .readOnlyDisk:
            "Check that its disk is sound and writable, and that its files are yours. Meanwhile `mortise backup FILE` works, and `mortise unlock --with recovery` opens it for reading."
        case .advice(let text): text
        }
    }
}
