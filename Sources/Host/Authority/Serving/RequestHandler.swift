import CMortiseLinux
import MortiseCore
import MortiseWire

/// Answers requests. Responses depend on no state in memory: each reads the database afresh.
final class RequestHandler: Sendable {
    typealias Answer = (response: AuthorityResponse, body: [UInt8])

    private static let processors = Int(mortise_processor_count())

    let keys: Keys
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
    /// A version never changes, so it need be parsed only once.
    private let lastPolicy = Guarded<IssuedPolicy?>(nil)
    private let lastLogTime = Guarded<Duration?>(nil)

    init(in folder: DataFolder, keys: Keys, provider: Provider?) throws {
        self.keys = keys
        self.provider = provider
        briefQueryPool = Pool(size: Limits.Server.databaseConnections.checkIns, open: folder.connect)
        workPool = Pool(size: Limits.Server.databaseConnections.other, open: folder.connect)
        checkIns = try CheckInRecorder(in: folder)
        reserve = folder.reserve
        _ = reserve?.refill()
    }

    func reply(to body: [UInt8], at endpoint: Endpoint, from peer: Peer) -> Reply {
        guard body.count > Limits.Server.largeBodyBytes else { return verify(body, at: endpoint, from: peer) }
        return (try? largeBodies.pass(for: peer.network) { verify(body, at: endpoint, from: peer) }) ?? .overloaded
    }

    /// Whether the database answers and could store a revocation. Otherwise no device is served.
    var isHealthy: Bool {
        do {
            _ = try withStoreBriefly { try $0.policyVersion() }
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
        return Reply(
            answer.response,
            signed: answer.response.signed(by: keys.signing, answering: signedRequest, body: answer.body))
    }

    private func respond(to signedRequest: SignedRequest, from peer: Peer) throws -> Answer {
        guard signedRequest.endpoint == .hello || signedRequest.authority == keys.pinned else {
            throw MortiseError(
                .refused, "The request is for an authority with another key.", advice: "Check the URL and the key.")
        }
        switch signedRequest.endpoint {
        case .hello:
            let level = min(signedRequest.level, authorityProtocolLevel)
            return (.informed, Greeting(method: try method(), sealingKey: keys.sealing.publicKey, level: level).encoded)
        case .invite: return (.informed, try SignIn(signedRequest, from: peer, at: self).invite().encoded)
        case .signIn: return try SignIn(signedRequest, from: peer, at: self).finish()
        case .checkIn: return (.granted(try checkIn(signedRequest)), [])
        case .leave:
            try leave(signedRequest, from: peer)
            return (.revoked, [])
        case .sync: return try serve(signedRequest, from: peer) { try $0.sync() }
        case .upload: return try serve(signedRequest, from: peer) { try $0.upload() }
        case .write: return try serve(signedRequest, from: peer) { try $0.write() }
        }
    }

    private func checkIn(_ signedRequest: SignedRequest) throws -> Grant {
        let device = try enrolledDevice(of: signedRequest)
        guard signedRequest.level > 1 else { return try grant(to: device, answering: signedRequest) }
        let seen = try ByteReader.decode(Secret(copying: signedRequest.body), SeenRevisions.init(from:))
        let isKnown =
            try seen.heads.allSatisfy { $0 == device.head }
            || withStoreBriefly { try $0.hasHad(heads: seen.heads, in: device.accountNumber) }
        return try grant(to: device, answering: signedRequest, hasLostChanges: !isKnown)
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
    private func serve(_ signedRequest: SignedRequest, from peer: Peer, _ work: (DataRequest) throws -> Answer) throws
        -> Answer
    {
        let device = try enrolledDevice(of: signedRequest)
        return try dataRequests.pass(for: device.account.bytes) {
            try work(DataRequest(signedRequest, of: device, from: peer, at: self))
        }
    }

    private func leave(_ signedRequest: SignedRequest, from peer: Peer) throws {
        guard let device = try device(of: signedRequest) else { return }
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

    /// For one short query. Anything longer would hold up check-ins.
    func withStoreBriefly<Result>(_ body: (Store) throws -> Result) throws -> Result {
        try briefQueryPool.withConnection { try body(Store(keys: keys, sql: $0)) }
    }

    func withStore<Result>(_ body: (Store) throws -> Result) throws -> Result {
        try workPool.withConnection { try body(Store(keys: keys, sql: $0)) }
    }

    func writing<Result>(_ body: (Store) throws -> Result) throws -> Result {
        try withStore { store in try store.sql.writing { try body(store) } }
    }

    /// The request's device, or nil if it is unknown. Throws if it is revoked.
    func device(of signedRequest: SignedRequest) throws -> Device? {
        try withStoreBriefly { try $0.device(unlessRevoked: signedRequest.device) }
    }

    /// An unknown device is not told that it is revoked, or restoring an old backup would erase the newer vaults.
    private func enrolledDevice(of signedRequest: SignedRequest) throws -> Device {
        guard let device = try device(of: signedRequest) else { throw Self.unknownDevice }
        try checkRevocable(after: checkIns.add(device.number, at: Machine.wallTime))
        return device
    }

    func method() throws -> Policy.SignIn {
        try policy(version: withStoreBriefly { try $0.policyVersion() }).policy.statedSignIn
            ?? (provider == nil ? .password : .sso)
    }

    /// The policy with this version, or a newer one if it has just been replaced.
    func policy(version: Int64) throws -> IssuedPolicy {
        if let policy = lastPolicy.withLock({ $0 }), policy.version == version { return policy }
        let policy = try withStoreBriefly { try $0.policy() }
        lastPolicy.withLock { $0 = policy }
        return policy
    }

    /// Makes a grant with only the fields that the device's protocol level knows.
    func grant(
        to device: Device, answering signedRequest: SignedRequest, head: Int64? = nil, hasLostChanges: Bool = false
    )
        throws -> Grant
    {
        let issued = try policy(version: device.policyVersion)
        var grant = Grant(
            account: device.account.text, time: Machine.wallTime, signedInAt: device.signedInAt,
            window: .seconds(issued.policy.managed?.maxOfflineSeconds ?? 0), policyVersion: issued.version,
            policy: signedRequest.level > 1 ? issued.file : issued.firstLevelFile, revision: head ?? device.head)
        if signedRequest.level > 1 {
            let password = try device.password.map { versions in
                GrantDetails.Password(
                    version: versions.current, enrolledVersion: versions.atEnrollment,
                    escrowSeed: keys.escrowSeed(of: device, passwordVersion: versions.current),
                    dataKey: try keys.dataKey(of: device))
            }
            grant.details = GrantDetails(hasLostChanges: hasLostChanges, password: password)
        } else if device.hasFormerPassword(atLevel: 1) {
            // Level 1 has one way to make a vault stale and ask for a sign-in: a policy under which that is overdue.
            grant.policy = issued.firstLevelFileDemandingSignIn
            grant.signedInAt = min(grant.signedInAt, grant.time - .seconds(1))
        }
        return grant
    }
}
