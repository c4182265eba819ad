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
                try Files.makeFolder(target.deviceFolder)
                for file in (try? Files.names(in: source.deviceFolder)) ?? [] {
                    try Files.rename("\(source.deviceFolder)/\(file)", to: "\(target.deviceFolder)/\(file)")
                    // A rename does nothing if a power cut has left the file under both names.
                    try Files.remove("\(source.deviceFolder)/\(file)")
                }
                // An earlier try may have moved the files, and failed before all this was on the disk.
                for folder in [target.deviceFolder, source.deviceFolder] where try Files.exists(folder) {
                    try Descriptor(directory: folder).sync()
                }
                try Files.syncFolder(holding: target.deviceFolder)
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
