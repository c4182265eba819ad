import CMortiseLinux
import Glibc
import MortiseCore
import MortiseWire

/// Keeps root's records of ties, and the ties in the vaults, in step with each other and with the machine's accounts.
struct TieManager {
    let agent: Agent

    private var records: TieRecords { agent.tieRecords }

    /// Becomes readable when the list of accounts may have changed.
    static func watchAccounts() -> Descriptor? { .watching(["/etc"], for: IN_MOVED_TO | IN_CLOSE_WRITE) }

    /// Whether the account is tied, and is still the one that root meant.
    func isTied(_ account: Account) -> Bool {
        end(among: [account])
        return records.has(account)
    }

    func tie(_ account: Account, confirmingWith root: any Conversation) throws -> Ties {
        let vault = try agent.userState(of: account).vault()
        if !isTied(account), records.has(.orphaned, account) {
            try root.confirm(
                "This vault was made by an earlier account with the same name and UID. If that was someone else, "
                    + "their factors would log in as \(account.name).")
        }
        let factors = try vault.ties.tieEnrollments(to: account)
        let signIn = vault.status().managed
        // With nothing that can log in, a record would only lock the user out where the line is a second factor.
        let canSignIn = signIn != nil && PAMStack().secondFactorLine?.options.contains("sign_in") != false
        if !factors.isEmpty || canSignIn { try records.add(account) }
        if SecondFactor(of: account, in: agent)?.passingFactors().isEmpty == true {
            root.say(
                "\(account.name) is denied at every login, until a factor is tied or you run `mortise login disable`.")
        }
        return Ties(factors: factors, signIn: signIn, hasRecoveryKey: try vault.ties.isRecoveryKeyTied(to: account))
    }

    /// Whether the ties in the account's vault are in force.
    func canLogIn(_ account: Account) -> Bool { isTied(account) && ShadowEntry(of: account)?.isLocked != true }

    /// This is how root ends a lock-out, so it must work in any state of the vault. Removing the record is enough.
    func untie(_ account: Account) throws {
        let hadRecord = records.has(account)
        try records.remove(account)
        do { _ = try agent.userState(of: account).vault().ties.tieEnrollments(to: nil) } catch  where hadRecord {}
    }

    /// Ends the ties, and locks the vaults, of deleted accounts. It never blocks, so the main thread can call it.
    func checkForDeletedAccounts() {
        end(among: records.accounts)
        let unlocked = agent.everyUserState.filter { $0.openedVault?.lockState.sessionKeys != nil }
        guard !unlocked.isEmpty else { return }
        try? detachThread {
            for userState in unlocked where (try? userState.account?.exists) == false { userState.lock() }
        }
    }

    /// Creates a record for each tie that 0.1.0 made. A vault whose device key is absent is retried at the next start.
    func importTies() {
        let owners = VaultDirectory(layout: agent.settings.layout).owners
        guard (try? records.makeFolder()) != nil, (try? records.beginImport(of: owners)) != nil else { return }
        for account in owners where records.has(.unimported, account) {
            do {
                if try account.exists, try agent.userState(of: account).vault().ties.hasTie(to: account) {
                    try records.add(account)
                }
            } catch {
                guard MortiseError(error).code == .damaged else { continue }
            }
            try? records.clear(.unimported, of: account)
        }
    }

    private func end(among accounts: [Account]) {
        for account in records.removeEnded(among: accounts) {
            warn("The account \(account.name.quoted) was deleted or renamed, so its tie has ended.")
            let userState = agent.userState(of: account)
            userState.lock()
            try? detachThread { [records] in
                if !records.has(account) { _ = try? userState.vault().ties.tieEnrollments(to: nil) }
            }
        }
    }
}
