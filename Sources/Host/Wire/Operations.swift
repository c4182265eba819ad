// The operations of the wire protocol, their arguments, and how the agent and its clients treat each operation.
extension Request {
    package enum Operation: String, Sendable, CaseIterable {
        case status, factors, doctor, log, kinds, lock, stop
        case provision, unlock, recover, restore, rebind, backup, destroy
        case compareBackup = "compare-backup"
        case checkBackup = "check-backup"
        case recordBackup = "record-backup"
        case verifyBackup = "verify-backup"
        case surrender, adopt, vaults
        case assignVault = "assign-vault"
        case signIn = "sign-in"
        case checkIn = "check-in"
        case sync
        case addFactor = "add-factor"
        case removeFactor = "remove-factor"
        case renameFactor = "rename-factor"
        case changeBaseline = "change-baseline"
        case rotate, export
        case importFile = "import"
        case showPolicy = "show-policy"
        case setPolicy = "set-policy"
        case put, get, list, remove, show, find
        case removeField = "remove-field"
        case removePrefix = "remove-prefix"
        case renamePrefix = "rename-prefix"
        case history, undo, rename, purge
        case putDocument = "put-document"
        case getDocument = "get-document"
        case listDocuments = "list-documents"
        case removeDocument = "remove-document"
        case viewDocument = "view-document"
        case createKey = "create-key"
        case getKey = "get-key"
        case listKeys = "list-keys"
        case removeKey = "remove-key"
        case undoKey = "undo-key"
        case state, watch
        case listFolders = "list-folders"
        case createFolder = "create-folder"
        case holdFolder = "hold-folder"
        case releaseFolder = "release-folder"
        case openFolder = "open-folder"
        case recoverFolder = "recover-folder"
        case searchApps = "search-apps"
        case getApp = "get-app"
        case putApp = "put-app"
        case removeApp = "remove-app"
        case appHistory = "app-history"
        case undoApp = "undo-app"
        case followVault = "follow-vault"
        case servePrompts = "serve-prompts"
        case findHome = "find-home"
        case enrollDisk = "enroll-disk"
        case removeDisk = "remove-disk"
        /// Served only at the fill socket.
        case fill
        case code, generate
        case timeClipboard = "time-clipboard"
        case gitGet = "git-get"
        case gitStore = "git-store"
        case gitErase = "git-erase"
        case tie, untie, login, confirm, follow, withdraw, deposit, carry, admit
        case openSession = "open-session"
        case closeSession = "close-session"
        /// Served only by a `mortised` that the client has started for it alone.
        case checkPlugin = "check-plugin"
    }

    package enum Argument: String, Sendable {
        /// The vault's user, where that is not the caller.
        case user
        /// The UID for which root asks, as decimal text.
        case owner
        case way
        /// A record, a prefix, a factor, a kind, a key, or a disk's UUID.
        case name
        case newName = "new-name"
        case field
        /// Text fields that a `put` sets in the same change, as pairs.
        case otherFields = "other-fields"
        /// The number of a former version, as decimal text.
        case previous
        /// The first bytes of a backup.
        case start
        case label
        /// A number of bytes, as decimal text.
        case offset, length
        /// `KEY=VALUE`. It may be repeated, as may `way` for a login.
        case option
        /// The contents of a policy file.
        case policy
        case password
        case url
        case passwordLength = "password-length"
        case alphabet
        /// What git wrote to its helper.
        case credential
        case newPassword = "new-password"
        /// A ticket from an earlier step of the same login. It may be repeated.
        case ticket
        /// The name of a session.
        case session
        /// The authority's URL.
        case authority
        case authorityKey = "authority-key"
        case account
        /// The encoding of a file to import, as iconv names it.
        case encoding
        /// That of a new key. With it, `get-key` makes a key that is missing.
        case lifetime
        /// A ``FolderLocation``.
        case folder
        /// A folder's key: sealed to the recovery key, or as it is.
        case seal, key
        /// What a login whose home stays locked can do: `ask` for secrets, or only `tell` the person.
        case home
        /// The ID of an app's item or of a collection, and a list of attributes.
        case item, collection, attributes
        /// The ID of the process for which the desktop service asks.
        case process

        // These are flags, whose value is empty.
        /// A person answers prompts for existing factors.
        case interactive
        /// A person answers prompts for new factors.
        case interactiveNew = "interactive-new"
        case ifAbsent = "if-absent"
        case allowEmpty = "allow-empty"
        /// One of Mortise's own records may be changed.
        case force
        /// `name` names a document, and not a record.
        case document
        /// List what was removed.
        case deleted
        /// Purge every record and document.
        case all
        /// Show every value.
        case reveal
        /// The client would throw a recovery key away.
        case discardsOutput = "discards-output"
        case confirmed
        /// Make the vault anew at this sign-in.
        case reset
        /// A login may sign in to the authority.
        case signIn = "sign-in"
        /// Give the viewer's file a path.
        case named
        case dryRun = "dry-run"
        /// Keep no factor but the recovery key.
        case dropFactors = "drop-factors"
        /// An import's input is the decrypted entries of a `pass` store, and not a file.
        case passStore = "pass-store"
        /// Answer `fill` or `show` with text in place of JSON. The text of a fill has no passwords.
        case summary
        /// Use a software device key, even if there is a TPM.
        case softwareKey = "software-key"
        /// A login, or the release of a key, must leave the lock state as it is.
        case verifyOnly = "verify-only"
        /// The PAM host answers every prompt with the same text.
        case blind
        /// A login's answers may come from a script.
        case piped
        /// A login may use the recovery key.
        case recovery
        /// The only sign that a login was let in is the status that its host gave to `pam_end`.
        case atEnd = "at-end"
        /// Return the secret that opens the desktop's keyring.
        case keyring
        /// The conformance kit may give a plugin one wrong answer.
        case wrongSecret = "wrong-secret"
        /// The conformance kit sends each line of the protocol as a notice.
        case trace
        /// Keep the keys whose lifetime is `session`.
        case screen
        /// Take a way now, whatever the key's lifetime.
        case fresh
        /// Take a way if the vault is locked.
        case unlock
        /// Take no way, even for a key whose lifetime is `fresh`.
        case noPrompt = "no-prompt"
        /// The folder is an ordinary directory now.
        case decrypted
        /// A new item takes the place of one with the same attributes.
        case replace
        /// Prompt through the desktop service, if one is running.
        case onScreen = "on-screen"
        /// If none is, fail as locked.
        case screenOnly = "screen-only"
        case abandonFolders = "abandon-folders"
    }
}

extension Request.Operation {
    /// Who may ask for an operation.
    package enum Access {
        /// Any user, for their own vault.
        case owner
        /// Any user for their own vault, and root for any.
        case ownerOrRoot
        /// Any user for their own vault, and root for the vault of the `owner`, in that user's personal agent too.
        case ownerOrSudo
        /// As `ownerOrRoot`, and only in the system agent, since PAM trusts no other.
        case login
        /// Only root, and only in the system agent.
        case root
        /// Only the user of a personal agent.
        case personalAgent
        /// Nobody, in an agent that holds vaults.
        case nobody
    }

    /// What an operation depends on. A lock interrupts every operation that needs something.
    package enum Need {
        case nothing
        case unlockedVault
        /// Secrets that the client gives as it is prompted.
        case factors
    }

    /// What an operation holds in memory, which selects its queue in the system agent.
    package enum Workload {
        /// It holds little, or a vault runs only one such at a time. It is not queued.
        case light
        case upload, download, documentUpload, documentDownload
        /// A whole import, backup or sync.
        case wholeFile
        /// It goes through the whole vault, and holds every record's name.
        case scan, fill
    }

    package enum Trait {
        /// An agent of 0.1.0 serves it safely, so it is sent as version 1 of the protocol.
        case version1
        /// It is logged, although it neither takes factors nor is root's.
        case logged
        /// It may prompt, although it takes no factors.
        case prompts
        /// It leaves nothing unlocked, so a helper process can serve it where no agent can start.
        case worksWithoutSocket
        /// It reports what has happened already, so it counts even if the client left before it was read.
        case outlivesClient
        /// It may give the vault a new device key.
        case makesDeviceKey
        /// The idle lock interrupts it, although it takes factors.
        case endsOnIdleLock
        /// It goes on when the vault goes stale. It may be what renews the vault, or be waiting at a PAM host's prompt.
        case survivesStale
    }

    // This switch has no `default`, so that a new operation cannot be allowed by oversight.
    private var rules: (access: Access, need: Need, workload: Workload, traits: [Trait]) {
        switch self {
        case .status: (.owner, .nothing, .light, [.version1, .worksWithoutSocket])
        case .lock: (.owner, .nothing, .light, [.version1])
        case .stop: (.personalAgent, .nothing, .light, [.version1])
        case .kinds, .showPolicy, .checkIn: (.owner, .nothing, .light, [])
        case .factors, .compareBackup, .recordBackup: (.owner, .nothing, .light, [.worksWithoutSocket])
        case .log: (.owner, .nothing, .download, [.worksWithoutSocket])
        case .doctor: (.owner, .nothing, .scan, [])
        case .backup: (.owner, .nothing, .scan, [.worksWithoutSocket, .logged])
        case .checkBackup: (.owner, .nothing, .wholeFile, [.worksWithoutSocket])

        case .unlock: (.owner, .factors, .light, [.version1])
        case .provision, .signIn: (.owner, .factors, .light, [.makesDeviceKey, .survivesStale])
        case .recover, .restore, .adopt: (.owner, .factors, .light, [.makesDeviceKey])
        case .addFactor, .removeFactor, .changeBaseline, .setPolicy: (.owner, .factors, .light, [])
        case .rebind, .rotate, .purge: (.owner, .factors, .light, [])
        case .verifyBackup: (.owner, .factors, .wholeFile, [.worksWithoutSocket])
        case .export: (.owner, .factors, .scan, [.endsOnIdleLock])
        case .destroy: (.ownerOrRoot, .factors, .light, [.survivesStale])
        case .surrender: (.personalAgent, .factors, .light, [])
        case .checkPlugin: (.nobody, .factors, .light, [])

        case .put: (.owner, .unlockedVault, .upload, [])
        case .get, .code: (.owner, .unlockedVault, .download, [.version1])
        case .list, .listDocuments, .gitGet: (.owner, .unlockedVault, .scan, [.version1])
        case .show, .find, .history, .undo, .rename, .gitStore, .gitErase: (.owner, .unlockedVault, .scan, [])
        case .removeField, .removePrefix, .renamePrefix: (.owner, .unlockedVault, .scan, [])
        case .remove, .removeDocument, .generate, .timeClipboard: (.owner, .unlockedVault, .light, [])
        case .renameFactor: (.owner, .unlockedVault, .light, [.logged])
        case .importFile, .sync: (.owner, .unlockedVault, .wholeFile, [])
        case .putDocument: (.owner, .unlockedVault, .documentUpload, [])
        case .getDocument: (.owner, .unlockedVault, .documentDownload, [.version1])
        case .viewDocument: (.owner, .unlockedVault, .light, [.version1])
        case .fill: (.owner, .unlockedVault, .fill, [.version1])

        case .state, .watch, .listFolders: (.owner, .nothing, .light, [])
        case .createKey: (.owner, .unlockedVault, .light, [])
        case .listKeys: (.owner, .unlockedVault, .scan, [])
        case .getKey: (.ownerOrSudo, .unlockedVault, .light, [.prompts])
        case .removeKey, .undoKey: (.owner, .factors, .light, [])
        case .createFolder, .holdFolder, .enrollDisk, .removeDisk: (.ownerOrSudo, .factors, .light, [])
        case .recoverFolder: (.ownerOrSudo, .factors, .light, [.worksWithoutSocket, .survivesStale])
        case .openFolder: (.ownerOrSudo, .unlockedVault, .light, [])
        case .releaseFolder: (.ownerOrSudo, .nothing, .light, [])
        case .findHome: (.root, .nothing, .light, [])

        // A screen lock interrupts none of these. They check for the session's keys themselves.
        case .searchApps, .getApp, .removeApp, .followVault, .servePrompts: (.owner, .nothing, .light, [])
        case .putApp: (.owner, .nothing, .upload, [])
        case .appHistory, .undoApp: (.owner, .unlockedVault, .scan, [])

        case .tie: (.root, .nothing, .light, [.prompts])
        case .untie, .vaults, .assignVault: (.root, .nothing, .light, [])
        case .login: (.login, .factors, .light, [.survivesStale])
        case .confirm, .follow: (.login, .factors, .light, [])
        case .carry: (.login, .factors, .light, [.outlivesClient])
        case .deposit, .withdraw, .admit: (.login, .nothing, .light, [])
        case .openSession, .closeSession: (.login, .nothing, .light, [.outlivesClient])
        }
    }

    package var access: Access { rules.access }
    package var need: Need { rules.need }
    package var workload: Workload { rules.workload }
    package var mayPrompt: Bool { need == .factors || has(.prompts) }

    /// Reads and everyday writes are not logged as requests, since they would crowd out what matters.
    package var isLogged: Bool { need == .factors || access == .root || has(.logged) }

    /// False for the frequent reads. `get-key` says for itself when it has made a key.
    package var mayChangeContents: Bool { need != .nothing && !has(.version1) && self != .getKey }

    package func has(_ trait: Trait) -> Bool { rules.traits.contains(trait) }
}
