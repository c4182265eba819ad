import Testing

@testable import MortiseCore
@testable import MortiseCrypto
@testable import MortiseEngine
@testable import MortiseMembership
@testable import MortisePolicy
@testable import MortiseProtocol
@testable import MortiseStore

/// An authority for one account, in memory, and the network that leads to it.
final class FakeAuthority: Authority {
    static let code = "246810"

    struct State {
        var isReachable = true
        var requests: [Endpoint] = []
        var answers: [[UInt8]] = []
        /// What the network does to an answer.
        var tamper: (@Sendable ([UInt8]) throws -> [UInt8])?
        var policy = (text: "{}", version: Int64(1))
        var devices: [DeviceIdentity: (key: SharedKey, signedInAt: Duration, isRevoked: Bool)] = [:]
        var level = authorityProtocolLevel
        var password = CoreTests.password { didSet { passwordVersion += 1 } }
        var passwordVersion: Int64 = 0
        var enrolledVersions: [DeviceIdentity: Int64] = [:]
        /// Its own clock, which no device can set.
        var time = Duration.seconds(1_800_000_000)
        /// Each is a page of a sync, and its place is its revision less one.
        var changes: [Change] = []
    }

    let state = Shared(State())
    let key: SigningKey
    private let sealing = KeyPair(seed: .random())

    init() throws { key = try SigningKey() }

    var address: AuthorityAddress {
        AuthorityAddress(
            url: "https://authority.test", key: AuthorityKey(of: key), account: Name(normalizing: "account"))
    }

    var isReachable: Bool {
        get { state.value.isReachable }
        set { state.update { $0.isReachable = newValue } }
    }

    func setPolicy(_ members: String...) { setPolicy(members) }

    func setPolicy(_ members: [String]) {
        let all = [#""kdf": {"memoryMiB": 64, "passes": 3}"#] + members
        state.update { $0.policy = ("{\(all.joined(separator: ", "))}", $0.policy.version + 1) }
    }

    func put(_ name: String, _ value: String) {
        add(.record(Name(normalizing: name), fields: [Name(normalizing: "password"): Secret(value)]))
    }

    func add(_ change: Change) { state.update { $0.changes.append(change) } }

    func revokeAll() { state.update { for device in $0.devices.keys { $0.devices[device]?.isRevoked = true } } }

    func line(to address: AuthorityAddress, timeout: Duration, isCancelled: @escaping () -> Bool) -> Line {
        deliver
    }

    private func deliver(to endpoint: Endpoint, _ request: [UInt8]) throws -> (status: Int, body: [UInt8]) {
        state.update { $0.requests.append(endpoint) }
        guard isReachable else { throw MortiseError(.unavailable, "The network is down.") }
        let signedRequest = try #require(SignedRequest(verifying: request, at: endpoint))
        var changed = state.value
        let answer = try answer(signedRequest, &changed)
        changed.answers.append(answer)
        state.value = changed
        return (200, try changed.tamper?(answer) ?? answer)
    }

    private func answer(_ signedRequest: SignedRequest, _ state: inout State) throws -> [UInt8] {
        let policy = try? Policy(managedJSON: state.policy.text.utf8)
        func say(_ response: AuthorityResponse, _ body: [UInt8] = []) -> [UInt8] {
            response.signed(by: key, answering: signedRequest, body: body)
        }
        var body: Secret?
        switch signedRequest.endpoint {
        case .hello:
            let method = policy?.signIn ?? .password
            return say(.informed, Greeting(method: method, sealingKey: sealing.publicKey, level: state.level).encoded)
        case .invite:
            let invitation = Invitation(
                address: "https://provider.test", code: "WXYZ", shortcut: nil, intervalSeconds: 1, lifeSeconds: 60,
                ticket: [1])
            return say(.informed, invitation.encoded)
        case .signIn:
            let request = try SignInRequest(opening: signedRequest, with: sealing)
            if case .password(let given, let code) = request.credential,
                (given.text, code.text) != (state.password, Self.code)
            {
                return say(.refused(MortiseError(.wrongSecret, "Wrong password or code.")))
            }
            if let key = request.dataKey {
                state.devices[signedRequest.device] = (key, state.time, false)
                state.enrolledVersions[signedRequest.device] = state.passwordVersion
            }
            if let update = request.passwordUpdate,
                let held = update.version ?? state.enrolledVersions[signedRequest.device],
                held != state.passwordVersion
            {
                #expect(state.level > 1)
                state.devices[signedRequest.device]?.key = update.dataKey
                body = Self.escrowSeed(for: held)
            }
            state.devices[signedRequest.device]?.signedInAt = state.time
        case .leave: state.devices[signedRequest.device]?.isRevoked = true
        case .checkIn, .sync, .upload, .write: break
        }
        let device = try #require(state.devices[signedRequest.device])
        guard !device.isRevoked else { return say(.revoked) }
        if let request = device.key.open(signedRequest.body, for: .dataRequest, at: signedRequest.place) {
            body = try serve(request, at: signedRequest.endpoint, &state)
        }
        var grant = Grant(
            account: "account", time: state.time, signedInAt: device.signedInAt,
            window: .seconds(policy?.managed?.maxOfflineSeconds ?? 60), policyVersion: state.policy.version,
            policy: Array(state.policy.text.utf8), revision: Int64(state.changes.count))
        if state.level > 1 {
            let password = GrantDetails.Password(
                version: state.passwordVersion, enrolledVersion: state.enrolledVersions[signedRequest.device] ?? 0,
                escrowSeed: Self.escrowSeed(for: state.passwordVersion), dataKey: device.key)
            grant.details = GrantDetails(hasLostChanges: false, password: policy?.signIn == .sso ? nil : password)
        }
        return say(.granted(grant), body.map { device.key.seal($0, for: .dataAnswer, at: signedRequest.place) } ?? [])
    }

    static func escrowSeed(for version: Int64) -> Secret {
        Secret(copying: [UInt8](repeating: UInt8(version), count: keyBytes))
    }

    private func serve(_ request: Secret, at endpoint: Endpoint, _ state: inout State) throws -> Secret? {
        let head = Int64(state.changes.count)
        if endpoint == .write {
            try Change.forEach(in: ByteReader.decode(request, WriteRequest.init(from:)).changes) {
                state.changes.append($0)
            }
            return ByteWriter.secret(Receipt(before: head, after: Int64(state.changes.count)).write)
        }
        guard endpoint == .sync else { return nil }
        let (position, report) = try ByteReader.decode(request) {
            (try SyncPosition(from: &$0), try DeviceReport.trailing(in: &$0))
        }
        #expect(report == nil || state.level > 1)
        var next = position
        let change = state.changes.dropFirst(Int(next.after)).first
        next.after = min(head, next.after + 1)
        let page = SyncPage(
            changes: ByteWriter.secret { change?.write(to: &$0) }, next: next, isLast: next.after == head)
        return ByteWriter.secret(page.write)
    }
}

let day = 86400
let tenDays = #""maxOfflineAge": "10d""#

extension Bench {
    /// A locked managed vault with the record "mail", under a policy with these members.
    convenience init(managedBy first: String, _ rest: String...) throws {
        try self.init(.empty)
        authority.setPolicy([first] + rest)
        authority.put("mail", "hunter2")
        try signUp(typing: passcode)
        try vault.lock()
    }

    /// Provisions and syncs. `secret` is typed only if the main way has a passcode.
    func signUp(replacing: Bool = false, typing secret: String = passcode) throws {
        let person = Person(secret)
        try vault.managed.provision(
            at: authority.address, on: device.protection, replacing: replacing,
            signingIn: Person(authority.state.value.password, FakeAuthority.code), asking: person
        ).sync()
        recoveryKey = person.given.first ?? ""
    }

    func signIn() throws { try vault.signIn(asking: Person(password, FakeAuthority.code)) }

    /// Time passes for the device and its authority alike.
    func pass(_ seconds: Int) {
        clock.pass(seconds)
        authority.state.update { $0.time += .seconds(seconds) }
    }

    /// Ends the process after it has saved, and starts the machine again after `downtime`.
    func reboot(downFor downtime: Int = 0, upFor uptime: Int = 0) {
        stop()
        clock.setWallClock(ahead: downtime + uptime)
        clock.reboot(upFor: uptime)
    }

    var reason: String { get throws { try vault.status().reason ?? "" } }

    var secondsLeft: Int? { get throws { try vault.status().managed?.secondsLeft } }

    var passwordProof: Proof { Proof(asking: Person(password)) }
}
