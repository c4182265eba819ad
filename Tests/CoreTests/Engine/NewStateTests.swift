import Testing

@testable import MortiseCore
@testable import MortiseEngine
@testable import MortisePolicy

@Suite struct NewStateTests {
    private let bench: Bench

    init() throws {
        bench = try Bench()
        try bench.add("token")
    }

    private var state: [UInt8] { get throws { try bench.enrollment("token").state } }

    @Test(.withEachDeviceKey) func rule39_aRollingUnlockWritesNoAnchorAndRotatesNothing() throws {
        let keyID = try bench.keyID
        let anchors = bench.device.count(.setAnchor)
        var states = [try state]
        for _ in 1...3 {
            bench.expectOpens(with: "token")
            states.append(try state)
        }
        #expect(states.distinct == states)
        #expect(try bench.keyID == keyID)
        #expect(bench.device.count(.setAnchor) == anchors)
        #expect(try !bench.header.isOlderCopy)
    }

    @Test func rule39_anOldResponseOpensAnOldCopyAndNotTheVault() throws {
        bench.stop()
        let copy = try bench.folder.contents()
        let old = RollingToken.secret(of: try state)
        try bench.unlock("token")
        let header = try bench.header
        let enrollment = try bench.enrollment("token")
        #expect(try Wrapper.open(enrollment, with: enrollment.keyPair(fromStrong: old), in: header.generation) == nil)
        try bench.putBack(copy)
        bench.expectOpens(with: "token")
    }

    @Test func rule39_aWayThatFailsStoresNoState() throws {
        try bench.setWays(#""token+password""#)
        let before = try state
        expectFailure(.wrongSecret) { try bench.unlock("token+password", typing: "wrong") }
        #expect(try state == before)
        bench.expectOpens(with: "token+password", typing: password)
        #expect(try state != before)
    }

    @Test func theNewestSecretOutlivesARotationAndTheDeviceKey() throws {
        try bench.unlock("token")
        try bench.rotate()
        bench.expectOpens(with: "token")
        bench.stop()
        try bench.deviceFolder.replace(with: [:])
        try bench.recover()
        bench.expectOpens(with: "token")
        bench.expectOpens(with: "token")
    }

    @Test func twoUsesThatOverlapBothUnlockAndStrandNothing() throws {
        let before = try state
        // The inner one waits for the outer in vain, and then asks the token with the same state.
        bench.token.whileDeriving.value = { [vault = try bench.vault] in
            try vault.unlock(with: "token", asking: Person())
        }
        try bench.unlock("token")
        #expect(try state == before)
        bench.expectOpens(with: "token")
        #expect(try state != before)
    }

    @Test(arguments: [true, false]) func aNewSecretThatCannotServeIsLeftOut(hasState: Bool) throws {
        let before = try state
        bench.token.alter.value = {
            Derivation(
                secret: $0.secret, newState: hasState ? $0.newState : nil, newSecret: .random(count: hasState ? 31 : 32)
            )
        }
        let person = Person()
        try bench.vault.unlock(with: "token", asking: person)
        #expect(person.wasTold("keeps its old state"))
        #expect(try state == before)
        bench.token.alter.value = nil
        bench.expectOpens(with: "token")
    }

    @Test func aRollingUnlockIsNoChangeSinceTheLastBackup() throws {
        try bench.vault.backUp { _ in }
        try bench.vault.recordBackup()
        try bench.unlock("token")
        #expect(try !bench.vault.status().hasChangedSinceBackup)
    }

    @Test func theFactorIsToldWhyItIsAsked() throws {
        try bench.setWays(#""token+password""#, #""token""#)
        try bench.unlock("token")
        try bench.vault.rotate(proof: Proof(asking: Person(password)))
        #expect(bench.token.purposes.value == [.test, .unlock, .proof])
    }
}
