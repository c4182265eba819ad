import Glibc
import MortiseCore
import MortiseWire

/// Decides who may ask for what, by the `access` of each operation.
struct Permissions {
    let isSystem: Bool
    let layout: Layout

    /// The account whose vault a request is for, or nil in a personal agent. Throws if the caller may not ask.
    func authorize(_ request: Request, from uid: uid_t) throws -> Account? {
        func refuse(_ message: String, _ advice: String) -> MortiseError {
            MortiseError(.refused, message, advice: advice)
        }
        let access = request.operation.access
        let user = try request.text(.user)
        let owner = access == .ownerOrSudo && uid == 0 ? try request.number(.owner).flatMap { uid_t(exactly: $0) } : nil
        guard isSystem else {
            guard uid == geteuid() || owner == geteuid() else {
                throw refuse("This is another user's agent.", "Use a MORTISE_HOME of your own.")
            }
            switch access {
            case .owner, .ownerOrRoot, .ownerOrSudo, .personalAgent: if user == nil { return nil }
            case .login, .root, .nobody: break
            }
            throw refuse(
                "Only the system agent knows of users and logins, and this is a personal one.",
                "Install Mortise, and run `systemctl enable --now mortised` as root.")
        }
        let mayNameOthers: Bool
        switch access {
        case .personalAgent:
            throw refuse(
                "This is the system agent, which serves every user.", "Root can run `systemctl stop mortised`.")
        case .nobody: throw refuse("The agent runs no plugin by its path.", "Use `mortise plugin check`.")
        case .owner, .ownerOrSudo: mayNameOthers = false
        case .ownerOrRoot, .login: mayNameOthers = uid == 0
        case .root:
            guard uid == 0 else {
                throw refuse(
                    "Only root sees other users' vaults, or decides what may vouch for a login.", "Run it with sudo.")
            }
            mayNameOthers = true
        }
        guard let user else { return try Account(uid: owner ?? uid) }
        if uid == 0, [.destroy, .untie].contains(request.operation) {
            let tied = request.operation == .untie ? TieRecords(layout: layout).accounts : []
            return try VaultDirectory(layout: layout).owner(called: user, orTied: tied)
        }
        let account = try Account(named: user)
        guard try mayNameOthers || account == Account(uid: uid) else {
            throw refuse("That is another user's vault.", "Only root can name another user.")
        }
        return account
    }
}
