import CLinux
import Glibc
import MortiseCore
import MortiseWire

/// Keeps root's records of ties, and the ties in the vaults, in step with each other and with the machine's accounts.
struct TieKeeper {
    let agent: Agent

    private var records: TieRecords { agent.tieRecords }

    /// Becomes readable when the list of accounts may have changed.
    static func watchAccounts() -> Descriptor? {
        guard let watch = Descriptor.fileEvents(named: "the accounts") else { return nil }
        inotify_add_watch(watch.number, "/etc", UInt32(IN_MOVED_TO | IN_CLOSE_WRITE))
        return watch
    }

    /// Whether the account is tied, and is still the one that root meant.
    func isTied(_ account: Account) -> Bool {
        end(among: [account])
        return records.has(account)
    }

    func tie(_ account: Account) throws -> Ties {
        let vault = try agent.tenant(of: account).vault()
        let factors = try vault.tieEnrollments(to: account)
        let signIn = vault.status().managed
        // A record with nothing to vouch would only shut the user out where the line is a second factor.
        if !factors.isEmpty || signIn != nil { try records.add(account) }
        return Ties(factors: factors, signIn: signIn, hasRecoveryKey: try vault.isRecoveryKeyTied(to: account))
    }

    /// This is the way back in, so it must work whatever state the vault is in. Without the record nothing vouches.
    func untie(_ account: Account) throws {
        let hadRecord = records.has(account)
        try records.remove(account)
        do { _ = try agent.tenant(of: account).vault().tieEnrollments(to: nil) } catch  where hadRecord {}
    }

    /// Ends the ties, and locks the vaults, of accounts that are gone. It waits for nothing, so the main thread can call it.
    func noticeAccounts() {
        end(among: records.accounts)
        let unlocked = agent.everyTenant.filter { $0.openedVault?.isUnlocked == true }
        guard !unlocked.isEmpty else { return }
        try? detachThread { for tenant in unlocked where (try? tenant.account?.exists) == false { tenant.lock() } }
    }

    /// Gives each tie that 0.1.0 made its record. A vault whose device key is absent is tried again at the next start.
    func importTies() {
        guard (try? records.makeFolder()) != nil, !records.isImported else { return }
        var isComplete = true
        for account in Roster(layout: agent.settings.layout).owners where !records.has(account) {
            do {
                guard try account.exists, try agent.tenant(of: account).vault().hasTie(to: account) else { continue }
                try records.add(account)
            } catch {
                if MortiseError(error).code != .damaged { isComplete = false }
            }
        }
        if isComplete { try? records.noteImported() }
    }

    private func end(among accounts: [Account]) {
        for account in records.removeEnded(among: accounts) {
            warn("The account \(account.name.quoted) was deleted or renamed, so its tie has ended.")
            let tenant = agent.tenant(of: account)
            tenant.lock()
            try? detachThread { [records] in
                if !records.has(account) { _ = try? tenant.vault().tieEnrollments(to: nil) }
            }
        }
    }
}
