import Testing

@testable import MortiseCore
@testable import MortiseCrypto
@testable import MortiseEngine
@testable import MortiseMembership
@testable import MortisePolicy
@testable import MortiseStore

@Suite struct CheckInTests {
    private let bench: Bench
    private var authority: FakeAuthority { bench.authority }

    init() throws { bench = try Bench(managedBy: tenDays) }

    private func answering(_ tamper: @escaping @Sendable ([UInt8]) throws -> [UInt8]) {
        authority.state.update { $0.tamper = tamper }
    }

    @Test func rule21_noAnswerButTheGenuineOneRenewsOrRevokes() throws {
        try bench.vault.checkIn()
        let grant = try #require(authority.state.value.answers.last)
        let stranger = try SigningKey()
        let signedRequest = SignedRequest(.checkIn, to: authority.address.key, from: stranger)
        let others = [
            grant, [], Array("<html>Welcome to the hotel</html>".utf8), [255, 255, 255, 255],
            AuthorityResponse.revoked.signed(by: authority.key, answering: signedRequest),
            AuthorityResponse.revoked.signed(by: stranger, answering: signedRequest),
        ]
        bench.pass(10 * day)
        for other in others {
            answering { _ in other }
            expectFailure(.unavailable, "not signed") { try bench.vault.checkIn() }
        }
        for place in stride(from: 0, to: grant.count, by: 3) {
            answering { $0.flipped(at: place) }
            expectFailure(.unavailable, "not signed") { try bench.vault.checkIn() }
        }
        answering { $0 + [0] }
        expectFailure(.unavailable, "not signed") { try bench.vault.checkIn() }
        #expect(try bench.state == .stale)
    }

    @Test func rule21_anOlderPolicyIsRefused() throws {
        bench.pass(day)
        authority.state.update { $0.policy = (#"{"maxOfflineAge": "99d"}"#, 1) }
        expectFailure(.refused, "older policy") { try bench.vault.checkIn() }
        #expect(try bench.secondsLeft == 9 * day)
    }

    @Test(.withEachDeviceKey) func rule21_revocationComesBeforeThePolicyAndErasesEverything() throws {
        try bench.vault.addFactor("key", proof: bench.passwordProof, asking: Person())
        let open = try bench.vault.unlock(with: "key", asking: Person())
        authority.setPolicy("not a policy")
        expectFailure(.unavailable, "understands") { try bench.vault.checkIn() }
        authority.revokeAll()
        expectFailure(.unenrolled, "revoked") { try open.sync() }
        expectFailure(.unenrolled, "revoked") { try open.names() }
        #expect(bench.folder.names == ["revoked"] && bench.deviceFolder.names == [] && bench.key.forgotten.value == [1])
        #expect(try bench.state == .unenrolled && bench.reason.contains("revoked"))
    }

    @Test func rule9_aStartFinishesARevocationThatACrashCutShort() throws {
        authority.revokeAll()
        bench.device.failing.value = [.destroy]
        expectFailure(.unavailable, "busy") { try bench.vault.checkIn() }
        #expect(
            Vault.journal(at: bench.folder.path).isRevoked && Vault.journal(at: bench.folder.path).hasUnfinishedWork)
        bench.device.failing.value = []
        bench.stop()
        #expect(try bench.state == .unenrolled && bench.traces == ["revoked"])
    }

    @Test func rule23_onlyASignInToTheSameAuthorityEndsARevocation() throws {
        authority.revokeAll()
        expectFailure(.unenrolled) { try bench.vault.checkIn() }
        try bench.provision(.cheap())
        try bench.vault.destroy()
        let first = authority
        bench.authority = try FakeAuthority()
        authority.setPolicy()
        bench.stop()
        try bench.signUp()
        authority.revokeAll()
        expectFailure(.unenrolled) { try bench.vault.checkIn() }
        try bench.signUp()
        try bench.vault.destroy()
        #expect(Vault.journal(at: bench.folder.path).isRevoked)
        bench.authority = first
        bench.stop()
        #expect(try bench.vault.headers.authorityAddress() == first.address)
        try bench.signUp()
        #expect(!Vault.journal(at: bench.folder.path).isRevoked)
    }

    @Test func rule21_aNewPolicysLimitsAndBansHoldAtOnce() throws {
        try bench.vault.addFactor("key", proof: bench.passwordProof, asking: Person())
        let keyID = try bench.keyID
        authority.setPolicy(#""maxOfflineAge": "1d""#, #""unlockWith": ["password"]"#)
        try bench.vault.checkIn()
        bench.stop()
        #expect(try bench.secondsLeft == day && bench.status(of: "key").state == .forbidden)
        expectFailure(.refused) { try bench.unlock("key") }
        bench.expectOpens(with: "password", typing: password)
        #expect(try bench.keyID != keyID && bench.enrollment("key").wrapper == [])
    }

    @Test func rule21_aNewMainWayIsEnrolledBeforeAnyDataIsReleased() throws {
        authority.setPolicy(keyAndPassword)
        try bench.vault.checkIn()
        bench.key[1] = .absent
        expectFailure(.unavailable, "absent") { try bench.unlock("password", typing: password) }
        expectFailure(.refused) { try bench.vault.logins.follow(loginPassword: Secret(password)) }
        #expect(try bench.state == .locked)
        try bench.unlock("password", typing: password)
        #expect(try bench.get("mail") == "hunter2" && bench.vault.status().ways == ["key+password"])
        expectFailure(.refused) { try bench.unlock("password", typing: password) }
        bench.expectOpens(with: "key+password", typing: password)
    }

    @Test func rule21_aNewMainWayNeedsItsKeyThoughThatIsEnrolledAlready() throws {
        try bench.vault.addFactor("key", proof: bench.passwordProof, asking: Person())
        authority.setPolicy(keyAndPassword)
        try bench.vault.checkIn()
        expectFailure(.refused) { try bench.unlock("key") }
        bench.key[1] = .absent
        expectFailure(.unavailable) { try bench.unlock("password", typing: password) }
        #expect(try bench.state == .locked)
        bench.key[1] = .working
        bench.expectOpens(with: "key+password", typing: password)

        authority.setPolicy(#""unlockWith": ["password"]"#)
        try bench.vault.checkIn()
        bench.expectOpens(with: "password", typing: password)
        bench.key[1] = .absent
        bench.expectOpens(with: "password", typing: password)
    }

    @Test(arguments: [singleSignOn, #""requireHardwareKey": true"#])
    func rule21_aPolicyThatTheVaultCannotFollowLeavesItStale(member: String) throws {
        authority.setPolicy(member)
        #expect(expectFailure(.reconnect, "cannot follow") { try bench.vault.checkIn() }?.remedy == .resetCache)
        authority.setPolicy()
        try bench.vault.checkIn()
        #expect(try bench.state == .locked)
    }

    @Test func rule21_theDeviceKeyAloneCannotChangeThePolicy() throws {
        try bench.forgeHeader { header in
            let applied = Membership.AppliedPolicy(policy: header.policy, mainWay: header.mainWay)
            header.membership?.applied = applied
            header.policy.allowSoftwarePIN = true
        }
        expectFailure(.damaged) { try bench.unlock("password", typing: password) }
    }
}
