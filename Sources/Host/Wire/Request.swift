import MortiseBase

/// What a client asks of the agent. A connection carries one request.
package struct Request: Sendable {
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
        /// Whose vault, where that is not the caller's own.
        case user
        case way
        /// A record, a prefix, a factor or a kind.
        case name
        case newName = "new-name"
        case field
        /// The number of a former version, as decimal text.
        case previous
        /// The first bytes of a backup.
        case start
        case label
        /// In bytes, as decimal text.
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
        /// What an earlier step of the same login was given. It may be repeated.
        case ticket
        /// The name of a session.
        case session
        /// Its URL.
        case authority
        case authorityKey = "authority-key"
        case account
        /// Of a file to import, as iconv names it.
        case encoding

        // These are flags, whose value is empty.
        /// A person answers prompts for existing factors.
        case interactive
        /// A person answers prompts for new factors.
        case interactiveNew = "interactive-new"
        case ifAbsent = "if-absent"
        case allowEmpty = "allow-empty"
        /// One of Mortise's own records may be changed.
        case force
        /// The name is a document's.
        case document
        /// A listing is of what was removed.
        case deleted
        /// A purge is of every record and document.
        case all
        /// Every value is to be shown.
        case reveal
        /// The client would throw a recovery key away.
        case discardsOutput = "discards-output"
        case confirmed
        /// A sign-in is to make the vault anew.
        case reset
        /// A login may be a sign-in.
        case signIn = "sign-in"
        /// A viewer's file is to have a path.
        case named
        case dryRun = "dry-run"
        /// A recovery is to keep no factor but the recovery key.
        case dropFactors = "drop-factors"
        /// An import's input is the decrypted entries of a `pass` store, and not a file.
        case passStore = "pass-store"
        /// A fill is to give lines without passwords, in place of JSON.
        case summary
        /// The vault is to have a software device key, whether or not there is a TPM.
        case softwareKey = "software-key"
        /// A login must leave the lock state as it is.
        case verifyOnly = "verify-only"
        /// A login's host answers every prompt with one text.
        case blind
        /// A login may be by the recovery key.
        case recovery
        /// The only sign that a login was let in is the status that its host gave to `pam_end`.
        case atEnd = "at-end"
        /// A session is to open the desktop's keyring.
        case keyring
        /// The kit may give a plugin one wrong answer.
        case wrongSecret = "wrong-secret"
    }

    package let operation: Operation
    private var arguments: [(name: Argument, value: Secret)] = []

    package init(_ operation: Operation, _ arguments: KeyValuePairs<Argument, String?> = [:]) {
        self.operation = operation
        for case (let name, let value?) in arguments { add(name, value) }
    }

    package mutating func add(_ name: Argument, _ value: Secret) { arguments.append((name, value)) }

    package mutating func add(_ name: Argument, _ text: String) { add(name, Secret(copying: text.utf8)) }

    package mutating func set(_ flag: Argument, if isSet: Bool) { if isSet { add(flag, "") } }

    package func has(_ name: Argument) -> Bool { bytes(name) != nil }

    package func bytes(_ name: Argument) -> Secret? { arguments.first { $0.name == name }?.value }

    package func values(_ name: Argument) -> [Secret] { arguments.filter { $0.name == name }.map(\.value) }

    package func texts(_ name: Argument) throws -> [String] {
        try values(name).map { value in
            guard let text = value.withExposedBytes({ String(validating: $0, as: UTF8.self) }) else {
                throw MortiseError(.badInput, "The request's \"\(name.rawValue)\" is not UTF-8 text.")
            }
            return text
        }
    }

    package func text(_ name: Argument) throws -> String? { try texts(name).first }

    package func required(_ name: Argument) throws -> String {
        guard let text = try text(name) else {
            throw MortiseError(.badInput, "The request has no \"\(name.rawValue)\".")
        }
        return text
    }

    package func number(_ name: Argument) throws -> Int? {
        try text(name).map { text in
            guard let number = Int(text), number >= 0 else {
                throw MortiseError(.badInput, "The request's \"\(name.rawValue)\" is not a number.")
            }
            return number
        }
    }

    /// An agent of 0.1.0 keeps no history, and turns away version 2. So only what it can do no harm with is version 1.
    private var version: Int {
        let harmless: [Operation] = [
            .status, .stop, .lock, .unlock, .get, .list, .getDocument, .listDocuments, .viewDocument, .fill, .code,
            .gitGet,
        ]
        return harmless.contains(operation) && !has(.previous) && !has(.deleted) ? wireVersion : wireVersion + 1
    }

    func write(to writer: inout ByteWriter) {
        writer.u32(version)
        writer.text(operation.rawValue)
        writer.list(arguments) { writer, argument in
            writer.text(argument.name.rawValue)
            writer.secret(argument.value)
        }
    }

    init(from reader: inout ByteReader) throws {
        let sent = try reader.u32()
        guard wireVersion...wireVersion + 1 ~= sent else { throw MortiseError(otherWireVersion: sent) }
        operation = try reader.choice()
        arguments = try reader.list { (try $0.choice(), try $0.secret()) }
        guard arguments.count <= Limits.requestArguments else { throw ByteReader.malformed }
        guard sent <= version else { throw MortiseError(otherWireVersion: sent) }
    }
}

/// What a request depends on, and so whether a lock cuts it short.
package enum Need {
    case nothing
    case unlockedVault
    /// Secrets that the client gives as it goes.
    case factors
}

extension Request.Operation {
    package var need: Need {
        switch self {
        case .vaults, .assignVault, .checkIn, .admit: .nothing
        case .sync: .unlockedVault
        case .surrender, .adopt, .signIn: .factors
        case .status, .factors, .log, .kinds, .lock, .stop, .showPolicy, .tie, .untie, .doctor: .nothing
        case .deposit, .withdraw, .openSession, .closeSession: .nothing
        case .backup, .compareBackup, .checkBackup, .recordBackup: .nothing
        case .verifyBackup, .purge: .factors
        case .put, .get, .list, .remove, .importFile, .renameFactor: .unlockedVault
        case .show, .find, .removeField, .removePrefix, .renamePrefix, .history, .undo, .rename: .unlockedVault
        case .putDocument, .getDocument, .listDocuments, .removeDocument, .viewDocument: .unlockedVault
        case .fill, .code, .generate, .timeClipboard, .gitGet, .gitStore, .gitErase: .unlockedVault
        case .provision, .unlock, .recover, .restore, .rebind, .destroy, .login, .confirm, .follow, .carry: .factors
        case .addFactor, .removeFactor, .changeBaseline, .rotate, .export, .setPolicy, .checkPlugin: .factors
        }
    }
}

extension MortiseError {
    package init(otherWireVersion version: Int) {
        self.init(
            .unavailable, "The agent and its client speak different protocols (\(wireVersion) and \(version)).",
            remedy: .advice(
                "Restart the agent: `mortise agent stop`, or `systemctl restart mortised` for the system's."))
    }
}
