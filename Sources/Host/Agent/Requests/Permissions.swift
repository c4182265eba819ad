import Glibc
import MortiseCore
import MortiseWire

// These switches have no `default`, so that a new operation cannot be allowed by oversight.
extension Request.Operation {
    enum Access {
        /// The caller's own vault, and no other.
        case owner
        /// Root may name another user.
        case ownerOrRoot
        /// As `ownerOrRoot`, and only in the system agent, which alone PAM trusts.
        case login
        /// Only root, and only in the system agent.
        case root
        case personalAgent
        /// Not in an agent that holds vaults.
        case nobody
    }

    var access: Access {
        switch self {
        case .status, .factors, .doctor, .log, .kinds, .lock, .showPolicy: .owner
        case .provision, .unlock, .recover, .restore, .rebind, .backup: .owner
        case .addFactor, .removeFactor, .changeBaseline, .rotate, .export, .setPolicy: .owner
        case .put, .get, .list, .remove, .importFile: .owner
        case .compareBackup, .checkBackup, .recordBackup, .verifyBackup, .renameFactor: .owner
        case .show, .find, .removeField, .removePrefix, .renamePrefix, .history, .undo, .rename, .purge: .owner
        case .putDocument, .getDocument, .listDocuments, .removeDocument, .viewDocument: .owner
        case .fill, .code, .generate, .timeClipboard, .gitGet, .gitStore, .gitErase: .owner
        case .signIn, .checkIn, .sync: .owner
        case .destroy: .ownerOrRoot
        case .login, .confirm, .follow, .withdraw, .deposit, .carry, .openSession, .closeSession, .admit: .login
        case .tie, .untie: .root
        case .stop: .personalAgent
        case .checkPlugin: .nobody
        case .surrender: .personalAgent
        case .adopt: .owner
        case .vaults, .assignVault: .root
        }
    }

    /// Whether the log notes it. Looking and everyday use would group out what matters.
    var isLogged: Bool { need == .factors || self == .backup || self == .renameFactor || access == .root }
}

extension Settings {
    /// The account whose vault a request is for, or nil in a personal agent. Throws if the caller may not ask.
    func authorize(_ request: Request, from uid: uid_t) throws -> Account? {
        func refuse(_ message: String, _ advice: String) -> MortiseError {
            MortiseError(.refused, message, remedy: .advice(advice))
        }
        let access = request.operation.access
        let user = try request.text(.user)
        guard isSystem else {
            guard uid == geteuid() else {
                throw refuse("This is another user's agent.", "Use a MORTISE_HOME of your own.")
            }
            switch access {
            case .owner, .ownerOrRoot, .personalAgent: if user == nil { return nil }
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
        case .owner: mayNameOthers = false
        case .ownerOrRoot, .login: mayNameOthers = uid == 0
        case .root:
            guard uid == 0 else {
                throw refuse(
                    "Only root sees other users' vaults, or decides what may vouch for a login.", "Run it with sudo.")
            }
            mayNameOthers = true
        }
        guard let user else { return try Account(uid: uid) }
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
