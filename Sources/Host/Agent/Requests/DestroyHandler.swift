import MortiseCore
import MortiseWire

/// Serves `destroy`.
struct DestroyHandler: Handler {
    let context: RequestContext

    /// Whether the caller could delete the files anyway, as a personal agent's user and root can.
    private var isPrivileged: Bool { !settings.isSystem || connection.uid == 0 }

    /// The result says what was done.
    func run() throws -> Finding {
        if SecondFactor(of: context.account, in: agent) != nil {
            connection.notify("Without this vault, \(SecondFactor.lockOut)")
        }
        let proof = try proof
        let vault = try vault
        let status = vault.status()
        let hasVault = status.state != .unenrolled
        guard isPrivileged || status.state != .stale else {
            throw MortiseError(.reconnect, status.reason ?? "", remedy: status.remedy)
        }
        let revocation = userState.journal.revocationCause
        guard hasVault || revocation != nil && isPrivileged else { throw revocation ?? .noVault }
        if hasVault, !request.has(.abandonFolders) { try checkNoFolderDepends() }
        let isManaged = try hasVault && vault.headers.authorityAddress() != nil
        guard request.has(.confirmed) else {
            throw MortiseError(
                .badInput,
                hasVault
                    ? loss(of: vault, isManaged: isManaged)
                    : "This would clear the tombstone of a revoked device, so that its user is no longer denied.",
                advice: "Nothing was erased. To go ahead, add `--yes`.")
        }
        if hasVault {
            if isPrivileged {
                try vault.destroy()
            } else {
                // Without a tombstone, PAM's account line would no longer deny this user.
                try isManaged ? vault.eraser.destroyLeavingTombstone() : vault.editor.destroy(proof: proof)
            }
            userState.lock(sparing: connection)
            userState.views.awaitEmptying()
        }
        if isPrivileged { try vault.eraser.clearRevocation() }
        guard hasVault else { return Finding(.ok, "The tombstone is cleared.") }
        let next = isPrivileged ? "" : " Run `mortise sign-in` before you log out, or your logins may be denied."
        let rest =
            isManaged ? "Its authority still has the data.\(next)" : "Backups of it still open with their recovery key."
        return Finding(.ok, "The vault in \(userState.folder) is erased. \(rest)")
    }

    private func checkNoFolderDepends() throws {
        let paths = userState.folders.settle().filter { $0.record.stage == .inUse }.map(\.record.location.path.quoted)
        guard !paths.isEmpty else { return }
        let rescue = userState.journal.isManaged ? "a new sign-in, or the administrator," : "the recovery key"
        throw MortiseError(
            .refused,
            "This vault opens \(paths.count.counting("folder")): \(paths.prefix(10).joined(separator: ", ")). Nothing was erased.",
            advice:
                "Run `mortise folder decrypt` on each, or `mortise key rm --force` on the key of one that is gone. Or add `--abandon-folders`; then only \(rescue) opens them."
        )
    }

    private func loss(of vault: Vault, isManaged: Bool) -> String {
        let records = (try? vault.contents.recordCount())?.counting("record") ?? "all its records"
        let documents = (try? vault.contents.documentCount())?.counting("document") ?? "all its documents"
        let keys = (try? vault.contents.keyCount()).flatMap { $0 > 0 ? ", \($0.counting("named key"))" : nil } ?? ""
        let apps =
            (try? AppSecrets(of: vault.contents).count()).flatMap {
                $0 > 0 ? " Apps would lose \($0.counting("secret"))." : nil
            } ?? ""
        let denial =
            isPrivileged ? "" : " Where logins have Mortise's account line, yours are denied until you sign in again."
        return isManaged
            ? "This would erase this device's copy of \(records) and \(documents) in \(userState.folder), and every factor. The authority keeps the data.\(apps)\(denial)"
            : "This would erase the vault in \(userState.folder) for good, with \(records), \(documents)\(keys) and every factor.\(apps) Only a backup could bring them back."
    }
}
