import MortiseCore
import MortiseFolders
import MortiseWire

extension Doctor {
    func examineKeysAndFolders(of vault: Vault) -> [Finding] {
        let keys = try? vault.unlocked().storedKeys()
        let folders = userState.folders.settle().filter { $0.record.stage == .inUse }
        return [keys?.damage, try? AppSecrets(of: vault.contents).damage()].compactMap {
            $0.map { Finding(.problem, $0) }
        }
            + folders.map { examine($0, among: keys?.sound.map(\.name), in: vault) }
    }

    private func examine(_ folder: FolderKeeper.Outcome, among keys: [Name]?, in vault: Vault) -> Finding {
        let path = folder.record.location.path.quoted
        guard folder.isThere else {
            return Finding(
                .note, "The folder \(path) is absent.",
                hint:
                    "If it has moved, run `mortise folder unlock DIR`. If it is gone, `mortise key rm --force` forgets it."
            )
        }
        guard let name = folder.record.keyName, keys?.contains(name) != false else {
            return Finding(.problem, "The vault lacks the key of \(path).", hint: "Run `mortise folder recover` on it.")
        }
        guard folder.isSealed else {
            return Finding(
                .problem, "The present recovery key alone would not open \(path).",
                hint: "Run `mortise folder unlock` on it, and keep the former recovery key until then.")
        }
        guard hasCurrentBackup(folder, of: vault) else {
            return Finding(
                .problem, "The backup of the vault in \(path) cannot be brought up to date.",
                hint: "Check that the disk has room, and that the vault is not damaged.")
        }
        return Finding(.ok, "The folder \(path) is \(folder.state.rawValue).")
    }

    /// True too for a folder that is not meant to hold one, or that is locked.
    private func hasCurrentBackup(_ folder: FolderKeeper.Outcome, of vault: Vault) -> Bool {
        guard folder.record.isHome, !folder.record.seal.isEmpty, folder.state == .unlocked else { return true }
        userState.folders.noteChange()
        userState.folders.backUpHome()
        guard let access = try? FolderAccess(for: context.account),
            let home = access.directory(of: folder.record.location)
        else { return false }
        return (try? HomeBackup.relation(of: vault, in: home, as: access.user)) == .current
    }
}
