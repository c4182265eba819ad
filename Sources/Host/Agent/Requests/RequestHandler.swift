import Glibc
import MortiseCore
import MortiseWire

/// Runs one request at the main socket: queues it, passes it to the handler of its operation, and logs the outcome.
struct RequestHandler: Handler {
    let context: RequestContext

    func perform() throws -> Secret {
        let operation = request.operation
        if operation.access == .login, try !login.mayHaveVault {
            if operation == .login { _ = try ties.isTied(namedAccount) }
            try login.serveWithoutVault()
            throw MortiseError.noVault
        }
        updateSessions()
        // A vault that this request makes belongs to the present account, and not to an earlier one of the same name.
        if operation.need == .factors, let account = context.account, !Vault.exists(at: userState.folder) {
            try? agent.tieRecords.clear(.orphaned, of: account)
        }
        // Sessions are saved only for a user with a vault, and this request may make one.
        defer { if operation.need == .factors { updateSessions() } }
        let result = Result {
            try userState.serving(connection, for: operation) {
                // Output from before a failure is good, and is delivered: the undamaged part of a listing, say.
                let result = Result(catching: dispatchWithPrompts)
                try output.flush()
                return try result.get()?.encoded ?? Secret(copying: [])
            }
        }
        if operation.mayChangeContents { userState.folders.noteChange() }
        let namesSSHKey = (try? request.text(.name))?.hasPrefix(SSHKeyRecord.prefix) == true
        userState.followers.update(
            from: userState.openedVault, sshKeysChanged: operation.mayChangeContents && namesSSHKey)
        var failure: MortiseError.Code?
        if case .failure(let error) = result { failure = MortiseError(error).code }
        if operation.isLogged, failure != .unenrolled {
            userState.log.add(operation, from: connection.uid, failure: failure)
        }
        return try result.mapError { explain(MortiseError($0)) }.get()
    }

    private func dispatchWithPrompts() throws -> (any Report)? {
        let hasSessionKeys = userState.openedVault?.lockState.sessionKeys != nil
        if request.isServedByAnyUnlock(holdingSessionKeys: hasSessionKeys), userState.unattended.attempt(for: self),
            request.operation == .unlock
        {
            return nil
        }
        guard request.operation.need == .factors else { return try dispatch() }
        // `mortise unlock` checks a way even if the vault is unlocked, and so does one that names its way.
        let wantsAnyUnlock =
            request.has(.screenOnly) || userState.openedVault?.lockState.isUnlocked != true && !request.has(.way)
        return try prompting(isToUnlock: request.operation == .unlock && wantsAnyUnlock) {
            try RequestHandler(context: $0).dispatch()
        }
            ?? nil
    }

    private func dispatch() throws -> (any Report)? {
        switch request.operation {
        case .status: return try lifecycle.status()
        case .provision: return try status(after: lifecycle.provision)
        case .recover: return try status(after: lifecycle.recover)
        case .restore: return try status(after: lifecycle.restore)
        case .rebind: return try status(after: lifecycle.rebind)
        case .destroy: return try DestroyHandler(context: context).run()
        case .unlock: try vault.unlock(with: request.text(.way), asking: existing)
        case .lock: return lifecycle.lock()
        case .state: return SecretReply(Secret(copying: try vault.status().state.rawValue.utf8))
        case .watch: try lifecycle.watch()
        case .stop: kill(getpid(), SIGTERM)
        case .doctor: return Doctor(context: context).findings() + documents.findings()
        case .log: try LogReader(context: context).send()

        case .signIn: return try status(after: authority.signIn)
        case .checkIn: return try status { try authority.checkIn() }
        case .sync: return try authority.sync()

        case .backup: return try backups.backUp()
        case .compareBackup: return try backups.compare()
        case .checkBackup: try backups.check()
        case .recordBackup: try backups.record()
        case .verifyBackup: return try backups.verify()
        case .surrender: try MoveHandler(context: context).surrender()
        case .adopt: return try status(after: MoveHandler(context: context).adopt)
        case .vaults: return try VaultDirectory(layout: settings.layout).entries()
        case .assignVault: try VaultAssignment(agent: agent, newOwner: namedAccount).run(vault: request.required(.name))

        case .factors: return try factors.withEffectiveTies(vault.statusReader.factors())
        case .kinds: return userState.kinds.list()
        case .addFactor: return try factors.add()
        case .removeFactor: return try factors.remove()
        case .renameFactor: return try vault.renameFactor(request.required(.name), to: request.required(.label))
        case .changeBaseline: try factors.changeBaseline()
        case .rotate: try vault.rotate(proof: proof)
        case .showPolicy: try output.write(vault.policy().json)
        case .setPolicy: return try status(after: factors.setPolicy)

        case .put: try records.put()
        case .get: try records.get()
        case .code: try records.code()
        case .generate: try records.generate()
        case .list: try records.list()
        case .show: try records.show()
        case .find: try records.find()
        case .remove: try records.remove()
        case .removeField: try records.removeField()
        case .removePrefix: return try PrefixHandler(context: context, unlocked: vault.unlocked()).remove()
        case .renamePrefix: return try PrefixHandler(context: context, unlocked: vault.unlocked()).rename()
        case .importFile: return try Importer(context: context, unlocked: vault.unlocked()).run()
        case .export:
            try vault.contents.export(proof: proof) {
                try output.write(RecordView(name: $0.name, fields: $0.fields.map { ($0, $1) }).json.line)
            }
        case .history: try history.list()
        case .undo: try history.undo()
        case .rename: try history.rename()
        case .purge: return try history.purge()

        case .putDocument: return try documents.put()
        case .getDocument: try documents.get()
        case .listDocuments: try documents.list()
        case .removeDocument: try documents.remove()
        case .viewDocument: try documents.view()

        case .createKey: try keys.create()
        case .getKey: return try keys.get()
        case .listKeys: try keys.list()
        case .removeKey: try keys.remove()
        case .undoKey: try keys.undo()
        case .enrollDisk: return try keys.enrollDisk()
        case .removeDisk: try keys.removeDisk()

        case .listFolders: try folders.list()
        case .createFolder: return try folders.create()
        case .holdFolder: try folders.hold()
        case .releaseFolder: try folders.release()
        case .openFolder: return try folders.open()
        case .recoverFolder: return try folders.recover()
        case .findHome: return try folders.findHome()

        case .searchApps: return try apps.search()
        case .getApp: return try apps.get()
        case .putApp: return try apps.put()
        case .removeApp: try apps.remove()
        case .appHistory: try apps.history()
        case .undoApp: try apps.undo()
        case .followVault: return try apps.follow()
        case .servePrompts: userState.screen.attach(connection)

        case .timeClipboard: try tools.timeClipboard()
        case .gitGet: if let answer = try tools.git?.get() { try output.write(answer) }
        case .gitStore: try tools.git?.store()
        case .gitErase: try tools.git?.erase()

        case .tie: return try ties.tie(namedAccount, confirmingWith: existing)
        case .untie: try ties.untie(namedAccount)
        case .login: return try login.logIn()
        case .deposit: return try login.deposit()
        case .confirm, .follow: return try login.confirm()
        case .withdraw: try login.withdraw()
        case .openSession: return try login.openSession()
        case .closeSession: try login.closeSession()
        case .carry: try login.carry()
        case .admit: try login.admit()

        case .fill: throw MortiseError(.refused, "A fill is served only at the fill socket.")
        case .checkPlugin: throw MortiseError(.refused, "The agent runs no plugin by its path.")
        }
        return nil
    }

    private var lifecycle: LifecycleHandler { LifecycleHandler(context: context) }
    private var factors: FactorHandler { FactorHandler(context: context) }
    private var apps: AppHandler { AppHandler(context: context) }
    private var keys: KeyHandler { KeyHandler(context: context) }
    private var folders: FolderHandler { FolderHandler(context: context) }
    private var backups: BackupHandler { BackupHandler(context: context) }
    private var history: HistoryHandler { HistoryHandler(context: context) }
    private var documents: DocumentHandler { DocumentHandler(context: context) }
    private var records: RecordHandler {
        get throws { RecordHandler(context: context, unlocked: try vault.unlocked()) }
    }
    private var tools: ToolHandler { get throws { ToolHandler(context: context, unlocked: try vault.unlocked()) } }
    private var login: LoginHandler { get throws { LoginHandler(context: context, account: try namedAccount) } }
    private var ties: TieManager { TieManager(agent: agent) }

    /// The account that the request names with `user`.
    private var namedAccount: Account {
        get throws {
            if let account = context.account, request.has(.user) { return account }
            throw MortiseError(.badInput, "The request names no user.")
        }
    }

    private func status(after change: () throws -> Void) throws -> VaultStatus {
        try change()
        return try vault.status()
    }

    /// Adds advice on a vault kept under another name, or on `--software-key` if the TPM is unavailable.
    private func explain(_ error: MortiseError) -> MortiseError {
        if error.cause == .noVault, request.operation.access == .owner { return adviceOnFormerVault ?? error }
        guard error.cause == .deviceKeyUnavailable, request.operation.has(.makesDeviceKey), let advice = error.advice
        else { return error }
        return MortiseError(error.code, error.message, advice: advice + " To do without the TPM, add `--software-key`.")
    }

    private func updateSessions() {
        if let account = context.account { agent.sessions.update(for: userState, of: account) }
    }
}
