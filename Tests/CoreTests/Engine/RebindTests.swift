import Testing

@testable import MortiseCore
@testable import MortiseCrypto
@testable import MortiseEngine
@testable import MortisePolicy
@testable import MortiseStore

@Suite(.withTPM) struct RebindTests {
    private static let alice = Account(name: "alice", uid: 1000)
    private let bench: Bench

    /// A software vault with a PIN and a key, on a machine that has since been given a TPM.
    init() throws {
        let old = try DeviceKinds.$isTPM.withValue(false) { try Bench(.withPIN) }
        try old.add("key")
        _ = try old.vault.ties.tieEnrollments(to: Self.alice)
        old.stop()
        bench = try Bench(.empty)
        try bench.folder.replace(with: old.folder.contents())
        try bench.deviceFolder.replace(with: old.deviceFolder.contents())
        bench.formerKey = SoftwareDeviceKey(folder: bench.deviceFolder.path)
        bench.recoveryKey = old.recoveryKey
    }

    @discardableResult
    private func rebind(to protection: DeviceProtection = .tpm) throws -> Person {
        let person = Person()
        try bench.vault.rebinder.rebind(to: protection, proof: Proof(asking: Person(password)), asking: person)
        return person
    }

    @Test func rule26_aSoftwareVaultStaysOneUntilItIsMoved() throws {
        bench.expectOpens(with: "pin", typing: pin)
        try bench.recover()
        #expect(try bench.vault.status().protection == .software && bench.chip?.resources == [])
    }

    @Test func aMoveKeepsTheRecordsTheBaselineAndStrongFactorsThatAreNotAtHand() throws {
        let old = try bench.header
        bench.key[1] = .absent
        let person = try rebind()
        #expect(person.prompts == [] && person.wasTold("\"PIN\" is bound to the present device key"))
        #expect(try bench.state == .locked && bench.vault.status().protection == .tpm)
        #expect(try bench.keyID != old.generation.keyID && bench.deviceFolder.names == [bench.keyFile])
        #expect(try bench.status(of: "pin").state == .invalidated && bench.status(of: "key").vouchesForLogin)

        bench.key[1] = .working
        bench.formerKey = nil
        for (way, secret) in [("password", password), ("key", nil), ("recovery", nil)] {
            bench.expectOpens(with: way, typing: secret)
        }
        #expect(try bench.vault.status().reason == nil)
    }

    @Test func aMoveByTheRecoveryKeyAsksForANewBaseline() throws {
        try bench.open()
        try bench.vault.rebind(proof: bench.proof, asking: Person(newPassword))
        #expect(try bench.get("mail") == "hunter2")
        bench.expectOpens(with: "password", typing: newPassword)
    }

    @Test func rule11_aMoveNeedsAProof() throws {
        let traces = try bench.traces
        expectFailure(.refused, "proof") {
            try bench.vault.rebind(proof: Proof(with: "key", asking: Person()), asking: Person())
        }
        expectFailure(.wrongSecret) { try bench.vault.rebind(proof: Proof(asking: Person("wrong")), asking: Person()) }
        #expect(try bench.vault.status().protection == .software && bench.traces == traces)
    }

    @Test(arguments: [WatchedDevice.Call.create, .enroll, .bind, .setAnchor, .open])
    func rule7_aMoveThatFailsAtAnyStepChangesNothing(call: WatchedDevice.Call) throws {
        let header = try bench.header
        let traces = try bench.traces
        bench.device.failing.value = [call]
        expectFailure(.unavailable, "busy") { try rebind() }
        #expect(try bench.header == header && bench.traces == traces)
    }

    @Test(arguments: [WatchedDevice.Call.enroll, .destroy])
    func rule7_afterACrashInAMoveJustOneDeviceKeyIsLeft(call: WatchedDevice.Call) throws {
        let folders = [bench.folder, bench.deviceFolder, bench.ledgerFolder]
        let state = try #require(bench.chip).state
        let atCrash = Shared<[Folder.Contents]>([])
        bench.device.before(next: call) { atCrash.value = try (folders + [state]).map { try $0.contents() } }
        try rebind()

        bench.stop()
        bench.chip?.stop()
        for (folder, contents) in zip(folders + [state], atCrash.value) { try folder.replace(with: contents) }
        try bench.chip?.start()
        bench.expectOpens(with: "password", typing: password)
        let isMoved = call == .destroy
        #expect(try bench.vault.status().protection == (isMoved ? .tpm : .software) && !bench.header.isOlderCopy)
        #expect(
            try bench.deviceFolder.names.count == (isMoved ? 1 : 2) && bench.chip?.resources.count == (isMoved ? 1 : 0))
    }

    @Test func rule26_aVaultLeavesTheTPMOnlyIfItsPolicyAllows() throws {
        try rebind()
        expectFailure(.failed, "already") { try rebind() }
        try bench.setPolicy(.cheap(#""requireHardwareKey": true"#))
        expectFailure(.refused, "hardware") { try rebind(to: .software) }
        try bench.setPolicy(.cheap())
        try rebind(to: .software)
        #expect(try bench.chip?.resources == [] && bench.ledgerFolder.names == [])
        bench.expectOpens(with: "key")
    }

    @Test func rule2_aHeaderAuthenticatesTheKindOfItsDeviceKey() throws {
        var row = try Store(path: bench.folder["vault.db"].path).row()
        let key = try HeaderKey(try #require(bench.formerKey).open(row.binding).headerKey)
        #expect(try Header.open(row, with: key).header.protection == .software)
        row.protection = .tpm
        expectFailure(.damaged, "header") { try Header.open(row, with: key) }
    }
}
