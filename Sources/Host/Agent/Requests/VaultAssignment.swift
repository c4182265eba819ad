import Glibc
import MortiseCore
import MortiseWire

/// Serves `vaults assign`: gives the vault of a renamed or renumbered account to the new account.
struct VaultAssignment {
    let agent: Agent
    let newOwner: Account

    /// The vault's own folder moves last, so after a crash the same command finishes the job.
    func run(vault name: String) throws {
        let former = try formerOwner(called: name)
        let source = agent.userState(of: former)
        let target = agent.userState(of: newOwner)
        guard !Vault.exists(at: target.folder), !target.journal.isRevoked else {
            throw MortiseError(
                .failed, "\(newOwner.name.quoted) has a vault already, or a revoked one's tombstone.",
                advice: "If that can go, run `mortise destroy --user \(newOwner.slot)` first.")
        }
        for account in [former, newOwner] { try agent.tieRecords.remove(account) }
        try agent.tieRecords.clear(.orphaned, of: newOwner)
        // The ties name the former account, and so could not log the new one in anyway.
        _ = try? source.vault().ties.tieEnrollments(to: nil)

        try source.whileClosed {
            try target.whileClosed {
                try moveDeviceKey(from: source.deviceFolder, to: target.deviceFolder)
                // What is left of a destroyed vault is at most an empty folder, which this replaces.
                try Files.rename(source.folder, to: target.folder)
            }
        }
        rmdir(source.deviceFolder)
        source.log.move(to: target.log)
        // The new owner's first unlock lists the folders again.
        source.folders.abandon()
        if target.journal.isManaged, (try? target.vault()) != nil { target.checkIns.expectVault() }
    }

    /// Each file is on the disk under its new name before it loses the old one. A power cut could split a rename
    /// between two folders, and leave it with neither.
    private func moveDeviceKey(from source: String, to target: String) throws {
        try Files.makeFolder(target)
        // An earlier try may have made the folder, and failed to sync it.
        try Files.syncFolder(holding: target)
        for file in try Files.names(in: source) {
            try Files.remove("\(target)/\(file)")
            try Files.keep("\(source)/\(file)", as: "\(target)/\(file)")
            try Files.remove("\(source)/\(file)")
        }
        // An earlier try may also have removed the last file, and failed to sync that.
        if try Files.exists(source) { try Descriptor(directory: source).sync() }
    }

    private func formerOwner(called name: String) throws -> Account {
        let kept = VaultDirectory(layout: agent.settings.layout).ownersAndRevoked.filter {
            $0.slot == name || $0.name == name
        }
        let orphans = try kept.filter { try !$0.exists }
        guard let owner = orphans.first, orphans.count == 1 else {
            guard kept.isEmpty || !orphans.isEmpty else {
                throw MortiseError(
                    .refused, "The account that \(name.quoted) belongs to still exists.",
                    advice: "Only the vault of a renamed, renumbered or deleted account can be assigned.")
            }
            throw MortiseError(
                .badInput, "\(name.quoted) names no vault, or several.",
                advice: "Give a name from the first column of `mortise vaults`.")
        }
        return owner
    }
}
