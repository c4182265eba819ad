@testable import MortiseCore
@testable import MortiseCrypto
@testable import MortiseEngine
@testable import MortiseFactors
@testable import MortiseMembership
@testable import MortisePolicy
@testable import MortiseStore

/// A vault's keys and headers, and an authority's keys. With them a target seals or signs what the fuzzer gives it.
struct Specimen {
    private static let made = Result { try Specimen() }

    static var shared: Specimen { get throws { try made.get() } }

    let generation = Generation(vaultID: Array(1...16), keyID: Array(17...32))
    let keys: VaultKeys
    let headerKey: HeaderKey
    let authority: SigningKey
    let device: SigningKey
    let pair = KeyPair(seed: .fixed(1))
    let recovery = Enrollment(id: "00000a", kind: "recovery", salt: Array(33...48), label: "Recovery key")
    private let recoveryKey = Secret.fixed(2)

    let grant = Grant(
        account: "alice", time: .seconds(1_800_000_000), signedInAt: .seconds(1_799_000_000), window: .seconds(86400),
        policyVersion: 3, policy: #"{"signInEvery": "30d", "unlockWith": ["password", "pin"]}"#.bytes, revision: 7)
    let now = ClockReading(wallTime: .seconds(1_800_003_600), uptime: .seconds(4000), bootID: "boot")

    private init() throws {
        keys = try VaultKeys(
            generation, account: AccountKey(.fixed(3)), index: IndexKey(.fixed(4)), provider: ProviderKey(.fixed(5)))
        headerKey = try HeaderKey(.fixed(6))
        authority = try SigningKey(seed: .fixed(7))
        device = try SigningKey(seed: .fixed(8))
    }

    /// Gives the right recovery key.
    var recoveryTypist: Typist { Typist(answer: RecoveryText.encode(recoveryKey)) }

    func open(_ rescue: RecoveryWrapper) throws -> AccountKey {
        try rescue.open(with: Registry([RecoveryKey()]), asking: recoveryTypist.mediated).account
    }

    /// What a device signs. It is written out here because a new `SignedRequest` would have a random nonce.
    func petitionMessage(to endpoint: Endpoint, body: [UInt8] = []) -> [UInt8] {
        ByteWriter.bytes { writer in
            writer.u32(authorityProtocolVersion)
            writer.text(endpoint.rawValue)
            for part in [authority.publicKey, device.publicKey, Array(1...32), body] { writer.bytes(part) }
        }
    }

    func signedRequest(to endpoint: Endpoint) throws -> SignedRequest {
        let message = petitionMessage(to: endpoint)
        guard
            let signedRequest = SignedRequest(
                verifying: message + device.sign(message, as: .signedRequest), at: endpoint)
        else {
            throw BrokenRule(rule: "a sound petition is accepted")
        }
        return signedRequest
    }

    var enrollments: [NewEnrollment] {
        var pin = Enrollment(
            id: "00000b", kind: "pin", kdfParameters: .floor, label: "PIN", deviceState: [1], deviceTries: 10,
            tie: Account(name: "alice", uid: 1000))
        for _ in 1...3 { pin.attempts.charge(at: now) }
        var lost = Enrollment(id: "00000c", kind: "fido2", options: ["uv": "required"], label: "Clé", state: [1, 2])
        lost.invalidate(because: "It was reset.")
        let password = Enrollment(id: "00000d", kind: "password", kdfParameters: .floor, label: "Password")
        return [NewEnrollment(enrollment: recovery, publicKey: recovery.keyPair(fromStrong: recoveryKey).publicKey)]
            + [password, pin, lost].map { NewEnrollment(enrollment: $0, publicKey: pair.publicKey) }
    }

    func personalHeader() throws -> Header { try applied(HeaderDraft(new: header(under: Policy()))) }

    func managedHeader() throws -> Header {
        var draft = HeaderDraft(new: try header(renewedBy: AuthorityResponse.granted(grant)))
        draft.header.membership?.applied = Membership.AppliedPolicy(
            policy: try Policy(managedJSON: "{}".utf8), mainWay: mainWay)
        draft.header.membership?.seen.add(Receipt(before: 8, after: 9))
        draft.managedSecrets = ManagedSecrets(
            authority: AuthorityKey(of: authority), dataKey: try SharedKey(.fixed(9)), policyVersion: 3)
        return try applied(draft)
    }

    private func header(renewedBy response: AuthorityResponse) throws -> Header {
        let answer = response.signed(by: authority, answering: try signedRequest(to: .checkIn))
        return try header(with: grant, signed: Array(answer.dropFirst(4)))
    }

    /// The header of a vault that has just been given `grant`.
    func header(with grant: Grant, signed statement: [UInt8]) throws -> Header {
        var header = header(under: try Policy(managedJSON: grant.policy))
        let asked = ClockReading(wallTime: self.grant.time, uptime: .seconds(400), bootID: now.bootID)
        header.membership = Membership(
            at: AuthorityAddress(
                url: "https://example.org", key: AuthorityKey(of: authority), account: Name(normalizing: "alice")),
            key: device,
            by: Renewal(
                statement: statement, grant: grant, freshness: Freshness(checkedInAt: asked, powered: .seconds(9))))
        return header
    }

    private var mainWay: Way { Way(["password"]) }

    private func header(under policy: Policy) -> Header {
        Header(generation: generation, protection: .tpm, binding: [1], policy: policy, mainWay: mainWay)
    }

    private func applied(_ draft: HeaderDraft) throws -> Header {
        var draft = draft
        for enrollment in enrollments { draft.add(enrollment) }
        return try draft.sealed(under: keys)
    }
}
