import CMortiseLinux
import MortiseCore
import MortiseWire

/// Answers requests. Each reads the database afresh, so a command takes effect at every server's next request.
final class RequestHandler: Sendable {
    typealias Answer = (response: AuthorityResponse, body: [UInt8])

    private static let processors = Int(mortise_processor_count())

    let metrics = RequestMetrics()
    let provider: Provider?
    let hashing = FairWorkQueue(Limits.Server.hashing, narrowedTo: max(1, processors / 2))
    private let dataRequests = FairWorkQueue(Limits.Server.dataRequests, narrowedTo: max(2, processors))
    let providerCalls = FairWorkQueue(Limits.Server.providerCalls)
    /// A large body holds its place while it waits behind its account's other requests, so each address gets only one.
    private let largeBodies = FairWorkQueue(Limits.Server.largeBodies, eachAtMost: 1)
    private let briefQueryPool: Pool
    private let workPool: Pool
    private let checkIns: CheckInRecorder
    private let reserve: DiskReserve?
    private let cache: ServerCache
    let folder: DataFolder
    private let quota: Quota
    private let lastLogTime = Guarded<Duration?>(nil)

    init(in folder: DataFolder, keys: Keys, provider: Provider?, quota: Quota) throws {
        cache = ServerCache(keys: keys)
        self.folder = folder
        self.quota = quota
        self.provider = provider
        briefQueryPool = Pool(size: Limits.Server.databaseConnections.checkIns) {
            let sql = try folder.connect()
            if let statement = sql.dialect.tuneForLookups { try sql.run(statement) }
            return sql
        }
        workPool = Pool(size: Limits.Server.databaseConnections.other, open: folder.connect)
        checkIns = try CheckInRecorder(in: folder)
        reserve = folder.reserve
        _ = reserve?.refill()
    }

    func reply(to body: [UInt8], at endpoint: Endpoint, from peer: Peer) -> Reply {
        metrics.measuring(endpoint) {
            guard body.count > Limits.Server.largeBodyBytes else { return verify(body, at: endpoint, from: peer) }
            return (try? largeBodies.pass(for: peer.network) { verify(body, at: endpoint, from: peer) }) ?? .overloaded
        }
    }

    /// Whether the database answers and could store a revocation. Otherwise no device is served.
    var isHealthy: Bool {
        do {
            try refreshKeys(to: withStoreBriefly { try $0.versions() })
            try checkRevocable(after: checkIns.failure)
        } catch {
            log(error)
            return false
        }
        return true
    }

    /// Removes what has expired.
    func sweep() {
        do {
            try withStore { store in
                try store.sweepAttempts()
                try store.sweepUploads()
                try store.sweepHistory()
            }
        } catch { log(error) }
    }

    func close() {
        checkIns.close()
        for pool in [briefQueryPool, workPool] { pool.close() }
    }

    private func verify(_ body: [UInt8], at endpoint: Endpoint, from peer: Peer) -> Reply {
        guard let signedRequest = SignedRequest(verifying: body, at: endpoint) else { return .unverifiable }
        let answer: Answer
        do { answer = try respond(to: signedRequest, from: peer) } catch is Device.Revoked {
            answer = (.revoked, [])
        } catch { answer = (.refused(refusal(for: error)), []) }
        let signed = answer.response.signed(
            by: signer(of: signedRequest).signing, answering: signedRequest, body: answer.body)
        return Reply(answer.response, signed: signed)
    }

    private func respond(to signedRequest: SignedRequest, from peer: Peer) throws -> Answer {
        if keys.signer(for: signedRequest.authority) == nil {
            try refreshKeys(to: withStoreBriefly { try $0.versions() })
            guard signedRequest.endpoint == .hello || keys.signer(for: signedRequest.authority) != nil else {
                throw MortiseError(
                    .refused, "The request is for an authority with another key.", advice: "Check the URL and the key.")
            }
        }
        let device = signedRequest.endpoint == .hello ? nil : try device(of: signedRequest)
        try refreshKeys(to: device?.versions ?? withStoreBriefly { try $0.versions() })
        let signer = signer(of: signedRequest)
        let handovers =
            signedRequest.endpoint == .checkIn && signedRequest.level > 1 ? keys.handovers(from: signer) : []
        guard !signer.isRetired || signedRequest.endpoint == .leave else {
            return (.refused(Self.retiredKey), handovers)
        }

        switch signedRequest.endpoint {
        case .hello:
            let level = min(signedRequest.level, authorityProtocolLevel)
            return (
                .informed, Greeting(method: try method(), sealingKey: signer.sealing.publicKey, level: level).encoded
            )
        case .invite: return (.informed, try SignIn(signedRequest, of: device, from: peer, at: self).invite().encoded)
        case .signIn: return try SignIn(signedRequest, of: device, from: peer, at: self).finish()
        case .checkIn: return (.granted(try checkIn(signedRequest, of: enrolled(device))), handovers)
        case .leave:
            if let device { try leave(device, from: peer) }
            return (.revoked, [])
        case .sync: return try serve(signedRequest, of: enrolled(device), from: peer) { try $0.sync() }
        case .upload: return try serve(signedRequest, of: enrolled(device), from: peer) { try $0.upload() }
        case .write: return try serve(signedRequest, of: enrolled(device), from: peer) { try $0.write() }
        }
    }

    private func checkIn(_ signedRequest: SignedRequest, of device: Device) throws -> Grant {
        guard signedRequest.level > 1 else {
            try record(signedRequest, of: device)
            return try grant(to: device, answering: signedRequest)
        }
        let (seen, report) = try ByteReader.decode(Secret(copying: signedRequest.body)) {
            (try SeenRevisions(from: &$0), try DeviceReport.trailing(in: &$0))
        }
        try record(signedRequest, of: device, report: report)
        let isKnown =
            try seen.heads.allSatisfy { $0 == device.head }
            || withStoreBriefly { try $0.hasHad(heads: seen.heads, in: device.accountNumber) }
        return try grant(to: device, answering: signedRequest, hasLostChanges: !isKnown)
    }

    private func refreshKeys(to versions: SettingVersions) throws {
        try cache.refreshKeys(to: versions.keys) {
            do {
                return try withStoreBriefly { try Store.keys(in: $0.sql, secret: folder.secret(for: $0.sql)) }
            } catch let error as MortiseError {
                // To a device this is an outage, and not damage to its data.
                throw DatabaseFailure(cause: error.message, advice: error.advice ?? "")
            }
        }
    }

    /// Throws if a revocation could not be stored now. No device is renewed then, or a lost one would stay usable for
    /// as long as the fault lasts. `failure` is the last write's error.
    private func checkRevocable(after failure: DatabaseFailure?) throws {
        guard reserve?.refill() != false else {
            throw DatabaseFailure(
                cause: "its disk has no room for a revocation, so no device is renewed.", advice: "Free some space.")
        }
        if let failure, failure.kind != .diskFull { throw failure }
    }

    /// Decrypting the request and encrypting the answer happen inside the queue, since they take the most memory.
    private func serve(
        _ signedRequest: SignedRequest, of device: Device, from peer: Peer, _ work: (DataRequest) throws -> Answer
    ) throws -> Answer {
        try record(signedRequest, of: device)
        return try dataRequests.pass(for: device.account.bytes) {
            try work(DataRequest(signedRequest, of: device, from: peer, at: self))
        }
    }

    private func leave(_ device: Device, from peer: Peer) throws {
        try writing { store in
            guard try store.revoke(device) else { return }
            try store.audit(.revoked, account: device.account, device: device.id, from: peer.text, "at its own wish")
        }
    }

    private func refusal(for error: any Error) -> MortiseError {
        if let error = error as? MortiseError {
            if error.cause == .malformedData {
                return MortiseError(
                    .badInput, "The authority cannot read the request.", advice: "Check that both run the same Mortise."
                )
            }
            if error.code == .damaged { log(error) }
            return error
        }
        log(error)
        return Self.noDatabase
    }

    /// Logs an error, at most once a second, so that an outage does not fill the disk.
    func log(_ error: any Error) {
        let now = Machine.uptime
        let isDue = lastLogTime.withLock { last in
            guard last.map({ now - $0 >= .seconds(1) }) ?? true else { return false }
            last = now
            return true
        }
        if isDue, case let error = MortiseError(forAdministrator: error) {
            note("\(error.message) \(error.advice ?? "")")
        }
    }
}

// What the endpoints share.
extension RequestHandler {
    static let unknownDevice = MortiseError(
        .reconnect, "The authority does not know this device.", advice: Remedy.saveThenReset.hint)

    static let noDatabase = MortiseError(
        .unavailable, "The authority cannot use its database.",
        advice: "Try again later. If it lasts, tell the administrator.")

    private static let retiredKey = MortiseError(
        .refused, "The authority has retired the key that this device knows it by.",
        advice: "Ask its administrator for the new key. It goes into /etc/mortise/agent.json, "
            + "or to `mortise check-in --authority-key KEY`.")

    var keys: Keys { cache.keys }

    /// The key that the request names or, if the authority has no such key, its newest.
    func signer(of signedRequest: SignedRequest) -> SigningKeySet {
        let keys = keys
        return keys.signer(for: signedRequest.authority) ?? keys.newest
    }

    /// For one short query. Anything longer would hold up check-ins.
    func withStoreBriefly<Result>(_ body: (Store) throws -> Result) throws -> Result {
        try briefQueryPool.withConnection { try body(Store(keys: keys, sql: $0)) }
    }

    func withStore<Result>(_ body: (Store) throws -> Result) throws -> Result {
        try workPool.withConnection { try body(Store(keys: keys, sql: $0, quota: quota)) }
    }

    func writing<Result>(_ body: (Store) throws -> Result) throws -> Result {
        try withStore { store in try store.sql.writing { try body(store) } }
    }

    /// The request's device, or nil if it is unknown. Throws if it is revoked.
    private func device(of signedRequest: SignedRequest) throws -> Device? {
        try withStoreBriefly { try $0.device(unlessRevoked: signedRequest.device) }
    }

    /// An unknown device is not told that it is revoked, or restoring an old backup would erase the newer vaults.
    private func enrolled(_ device: Device?) throws -> Device {
        guard let device else { throw Self.unknownDevice }
        return device
    }

    func checkIn(from signedRequest: SignedRequest, of device: Device, report: DeviceReport? = nil) -> CheckInRecord {
        CheckInRecord(
            time: Machine.wallTime, level: signedRequest.level, signingKey: signer(of: signedRequest).number,
            policyVersion: device.policyVersion, report: report?.encoded ?? [])
    }

    /// Records the request for `device list`. Throws if a revocation could not be stored now.
    func record(_ signedRequest: SignedRequest, of device: Device, report: DeviceReport? = nil) throws {
        try checkRevocable(
            after: checkIns.add(checkIn(from: signedRequest, of: device, report: report), of: device.number))
    }

    func method() throws -> Policy.SignIn {
        try policy(version: withStoreBriefly { try $0.versions().policy }, groups: []).policy.statedSignIn
            ?? (provider == nil ? .password : .sso)
    }

    func policy(of device: Device) throws -> IssuedPolicy {
        try policy(version: device.versions.policy, groups: device.policyGroups)
    }

    private func policy(version: Int64, groups: [Int64]) throws -> IssuedPolicy {
        try cache.policy(version: version, groups: groups) { try withStoreBriefly { try $0.policy(groups: groups) } }
    }

    func grant(
        to device: Device, answering signedRequest: SignedRequest, head: Int64? = nil, hasLostChanges: Bool = false
    )
        throws -> Grant
    {
        try Grant(
            to: device, answering: signedRequest, under: policy(of: device), keys: keys, head: head,
            hasLostChanges: hasLostChanges)
    }
}
