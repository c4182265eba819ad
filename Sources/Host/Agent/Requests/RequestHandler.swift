import Glibc
import MortiseCore
import MortiseWire

/// One request, from the check of its caller to its result.
struct RequestHandler {
    private let agent: Agent
    private let settings: Settings
    private let connection: Connection
    private let request: Request
    private let account: Account?
    private let output: Download

    init(agent: Agent, connection: Connection, request: Request) throws {
        self.agent = agent
        settings = agent.settings
        self.connection = connection
        self.request = request
        account = try agent.settings.authorize(request, from: connection.uid)
        output = Download(to: connection)
    }

    func perform() throws -> Secret {
        let operation = request.operation
        if operation.access == .login, try !loginHandler.mayHaveVault {
            if operation == .login { _ = try TieKeeper(agent: agent).isTied(loginAccount) }
            try loginHandler.serveWithoutVault()
            throw MortiseError.noVault
        }
        attendToSessions()
        // A vault that this request makes is the present account's own.
        if operation.need == .factors, let account, !Vault.exists(at: userState.folder) {
            try? agent.tieRecords.clear(.orphaned, of: account)
        }
        // The request may make the vault for which sessions are worth saving.
        defer { if operation.need == .factors { attendToSessions() } }
        let result = Result {
            try userState.serving(connection, for: operation) {
                // What was written before a failure is sound, and is delivered: the rest of a listing, say.
                let result = Result(catching: dispatch)
                try output.flush()
                return try result.get()?.encoded ?? Secret(copying: [])
            }
        }
        var failure: MortiseError.Code?
        if case .failure(let error) = result { failure = MortiseError(error).code }
        if operation.isLogged, failure != .unenrolled {
            userState.log.add(operation, from: connection.uid, failure: failure)
        }
        return try result.mapError { explain(MortiseError($0)) }.get()
    }

    private func explain(_ error: MortiseError) -> MortiseError {
        (error.cause == .noVault && request.operation.access == .owner ? adviceOnFormerVault : nil)
            ?? error.offeringSoftware(to: request)
    }

    private var adviceOnFormerVault: MortiseError? {
        account.flatMap(VaultDirectory(layout: settings.layout).adviceOnFormerVault)
    }

    private func dispatch() throws -> (any Report)? {
        switch request.operation {
        case .status: return try status()
        case .factors: return try asAtLogin(vault.statusReader.factors())
        case .doctor: return Doctor(agent: agent, account: account).findings() + documents.findings()
        case .log: try LogReader(userState: userState, connection: connection).send(to: output)
        case .kinds: return userState.kinds.list()
        case .lock:
            userState.lock()
            userState.views.awaitEmptying()
            userState.openedVault.map(userState.checkIns.save)
            userState.openedVault?.contents.settleContents()
        case .stop: kill(getpid(), SIGTERM)

        case .provision:
            if let address = try authority.address() {
                try authority.provision(at: address)
            } else {
                let standard = try settings.checkNewDeviceKey()
                if request.has(.discardsOutput), try vault.status().state == .unenrolled {
                    throw MortiseError.recoveryKeyDiscarded
                }
                try authority.checkNotRevoked()
                let policy = try request.bytes(.policy)?.withExposedBytes(standard.updated)
                try vault.provision(policy: policy ?? standard, on: protection, asking: new)
            }
            return try vault.status()
        case .signIn:
            try authority.signIn()
            return try vault.status()
        case .checkIn:
            try vault.managed.checkIn { [connection] in connection.isHungUp }
            return try vault.status()
        case .sync: return try authority.sync()
        case .unlock: try vault.unlock(with: request.text(.way), asking: existing)
        case .recover:
            if request.has(.dropFactors) { try confirmLoss { _ in true } }
            try settings.checkRecovery(of: vault.status(), for: request)
            _ = try vault.recovery.recover(
                policy: policyChange(), droppingFactors: request.has(.dropFactors), on: protection,
                insisting: request.has(.softwareKey), keyFrom: existing, asking: new)
            return try vault.status()
        case .restore:
            try settings.checkNewDeviceKey()
            try authority.checkNotRevoked()
            var upload = Upload(from: connection)
            try vault.restorer.restore(
                policy: policyChange(), on: protection, leavingHardware: request.has(.softwareKey), keyFrom: existing,
                asking: new
            ) {
                try upload.read(upTo: $0)
            }
            return try vault.status()
        case .rebind:
            try vault.rebinder.rebind(to: request.has(.softwareKey) ? .software : .tpm, proof: proof, asking: new)
            return try vault.status()
        case .backup: return try backups.backUp(to: output)
        case .compareBackup: return try backups.compare()
        case .checkBackup: try backups.check()
        case .recordBackup: try backups.record()
        case .verifyBackup: return try backups.verify(keyFrom: existing)
        case .destroy: return try destroy()
        case .surrender: try MoveHandler(vault: vault, connection: connection).surrender(proof: proof, to: output)
        case .adopt:
            try authority.checkNotRevoked()
            try MoveHandler(vault: vault, connection: connection).adopt(request, under: settings, asking: new)
            return try vault.status()
        case .vaults: return try VaultDirectory(layout: settings.layout).entries()
        case .assignVault: try VaultAssignment(agent: agent, heir: loginAccount).run(vault: request.required(.name))

        case .addFactor:
            let kind = try Kind(request.required(.name))
            try confirmLoss { (try? vault.ties.enrollmentReplaced(byNew: kind)) == $0.id }
            return try vault.addFactor(
                kind, label: request.text(.label), options: request.options(), proof: proof,
                asking: new)
        case .removeFactor:
            let name = try request.required(.name)
            try confirmLoss { [$0.id, $0.label, $0.kind.description].contains(name) }
            return try vault.removeFactor(name, proof: proof)
        case .renameFactor: return try vault.renameFactor(request.required(.name), to: request.required(.label))
        case .changeBaseline:
            try confirmLoss { $0.kind == "passcode" }
            try vault.changeBaseline(proof: proof, asking: new)
        case .rotate: try vault.rotate(proof: proof)
        case .export: try vault.contents.export(proof: proof) { try output.write($0.exported.line) }
        case .importFile:
            let summary = try Importer(from: connection, settings: settings).run(request, into: vault.unlocked())
            if !request.has(.dryRun) { changes.add("imported \(plain: summary.added.counting("record"))") }
            return summary
        case .showPolicy: try output.write(vault.policy().json)
        case .setPolicy:
            guard let change = try policyChange() else { throw MortiseError(.badInput, "The request has no policy.") }
            let changes = try vault.contents.changePolicy(change, proof: proof)
            for line in changes.isEmpty ? ["No key has changed."] : changes { existing.say(line) }
            return try vault.status()

        case .put: try records.put()
        case .get: try records.get()
        case .list: try records.list()
        case .show: try records.show()
        case .find: try records.find()
        case .remove: try records.remove()
        case .removeField: try records.removeField()
        case .removePrefix: return try prefixed.remove()
        case .renamePrefix: return try prefixed.rename()
        case .history: try history.list(to: output)
        case .undo: try history.undo()
        case .rename: try history.rename()
        case .purge: return try history.purge(proof: proof)

        case .putDocument: return try documents.put()
        case .getDocument: try documents.get()
        case .listDocuments: try documents.list(to: output)
        case .removeDocument: try documents.remove()
        case .viewDocument: try documents.view()
        case .fill: throw MortiseError(.refused, "A fill is served only at the fill socket.")
        case .code: try tools.code()
        case .generate: try records.changing { _ in try tools.generate() }
        case .timeClipboard: try tools.timeClipboard()
        case .gitGet: try tools.getForGit()
        case .gitStore: try tools.git?.store()
        case .gitErase: try tools.git?.erase()

        case .tie: return try TieKeeper(agent: agent).tie(loginAccount, confirmingWith: existing)
        case .untie: try TieKeeper(agent: agent).untie(loginAccount)
        case .login: return try loginHandler.logIn()
        case .deposit: return try loginHandler.deposit()
        case .confirm, .follow: return try loginHandler.confirm()
        case .withdraw: try loginHandler.withdraw()
        case .openSession: return try loginHandler.openSession()
        case .closeSession: try loginHandler.closeSession()
        case .carry: try loginHandler.carry()
        case .admit: try loginHandler.admit()
        case .checkPlugin: throw MortiseError(.refused, "The agent runs no plugin by its path.")
        }
        return nil
    }

    private func attendToSessions() { if let account { agent.sessions.attend(to: userState, of: account) } }

    private var userState: UserState { agent.userState(of: account) }

    private var loginHandler: LoginHandler {
        get throws { LoginHandler(agent: agent, connection: connection, request: request, account: try loginAccount) }
    }

    private var authority: AuthorityHandler {
        get throws {
            AuthorityHandler(
                settings: settings, vault: try vault, connection: connection, request: request, signer: existing,
                new: new)
        }
    }

    private var vault: Vault { get throws { try userState.vault() } }

    private var protection: DeviceProtection { settings.protection(for: request) }

    private var records: RecordHandler {
        get throws {
            RecordHandler(
                vault: try vault.unlocked(), request: request, connection: connection, output: output, changes: changes)
        }
    }

    private var prefixed: PrefixHandler {
        get throws {
            PrefixHandler(vault: try vault.unlocked(), request: request, connection: connection, changes: changes)
        }
    }

    private var history: HistoryHandler {
        get throws { HistoryHandler(vault: try vault, request: request, changes: changes) }
    }

    private var backups: BackupHandler {
        get throws { BackupHandler(vault: try vault, request: request, connection: connection) }
    }

    private var changes: ChangeLog { ChangeLog(userState: userState, connection: connection) }

    private var documents: DocumentHandler {
        DocumentHandler(userState: userState, connection: connection, request: request, changes: changes)
    }

    private var tools: ToolHandler {
        get throws {
            ToolHandler(
                vault: try vault.unlocked(), request: request, connection: connection, output: output, changes: changes)
        }
    }

    private var existing: RemoteConversation {
        RemoteConversation(connection: connection, stage: .existing, isInteractive: request.has(.interactive))
    }

    private var new: RemoteConversation {
        RemoteConversation(connection: connection, stage: .new, isInteractive: request.has(.interactiveNew))
    }

    private var proof: Proof { get throws { Proof(with: try request.text(.way), asking: existing) } }

    private var loginAccount: Account {
        get throws {
            guard let account, request.has(.user) else { throw MortiseError(.badInput, "The request names no user.") }
            return account
        }
    }

    private func status() throws -> VaultStatus {
        var status = try vault.status()
        status.factors = asAtLogin(status.factors)
        guard status.state == .unenrolled else { return status }
        status.protection = protection
        if status.reason == nil, let advice = adviceOnFormerVault {
            status.reason = advice.message
            status.remedy = advice.remedy
        }
        return status
    }

    /// A tie in the vault counts for nothing without root's record, or while the account is locked.
    private func asAtLogin(_ factors: [FactorStatus]) -> [FactorStatus] {
        guard let account, factors.contains(where: \.vouchesForLogin), !TieKeeper(agent: agent).canLogIn(account) else {
            return factors
        }
        return factors.map { factor in
            var factor = factor
            factor.vouchesForLogin = false
            return factor
        }
    }

    private func confirmLoss(of lost: (FactorStatus) -> Bool) throws {
        try SecondFactor(of: account, in: agent)?.confirmLoss(of: lost, with: existing)
    }

    private func policyChange() throws -> PolicyChange? {
        try request.bytes(.policy)?.withExposedBytes { try PolicyChange(file: Array($0)) }
    }

    private func destroy() throws -> Finding {
        if SecondFactor(of: account, in: agent) != nil { existing.say("Without this vault, \(SecondFactor.lockOut)") }
        let isPrivileged = !settings.isSystem || connection.uid == 0
        return try DestroyHandler(userState: userState, connection: connection, isPrivileged: isPrivileged)
            .run(isConfirmed: request.has(.confirmed), proof: proof)
    }
}

extension Request {
    func options() throws -> [String: String] {
        try texts(.option).reduce(into: [:]) { options, option in
            let parts = option.split(separator: "=", maxSplits: 1, omittingEmptySubsequences: false)
            guard parts.count == 2, !parts[0].isEmpty,
                options.updateValue(String(parts[1]), forKey: String(parts[0])) == nil
            else {
                throw MortiseError(
                    .badInput, "The option \(option.quoted) is repeated, or is not KEY=VALUE.",
                    remedy: .advice("Give each once, like `--option uv=off`."))
            }
        }
    }
}
