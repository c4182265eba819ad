import Testing

@testable import MortiseCore
@testable import MortiseEngine
@testable import MortisePolicy
@testable import MortiseProtocol
@testable import MortiseStore

@Suite struct ProofTests {
    enum Change: CaseIterable {
        case add, remove, changeBaseline, rotate, setPolicy, export, destroy

        func make(to vault: Vault, proof: Proof) throws {
            switch self {
            case .add: try vault.addFactor("key", proof: proof, asking: Person())
            case .remove: try vault.removeFactor("pin", proof: proof)
            case .changeBaseline: try vault.changeBaseline(proof: proof, asking: Person(newPassword))
            case .rotate: try vault.rotate(proof: proof)
            case .setPolicy: try vault.setPolicy(.cheap(), proof: proof)
            case .export: try vault.contents.export(proof: proof) { _ in }
            case .destroy: try vault.editor.destroy(proof: proof)
            }
        }
    }

    @Test(arguments: Change.allCases)
    func rule11_aChangeNeedsAProofGivenNowEvenWhenUnlocked(change: Change) throws {
        let bench = try Bench(.withPIN)
        try bench.open()
        let vault = try bench.vault
        let before = try bench.header
        expectFailure(.inputNeeded) { try change.make(to: vault, proof: Proof(asking: Person())) }
        let foreign = Proof(with: "recovery", asking: Person(try Bench(.sso).recoveryKey))
        expectFailure(.wrongSecret) { try change.make(to: vault, proof: foreign) }
        #expect(try bench.header == before)
        try change.make(to: vault, proof: bench.proof)
    }

    @Test(arguments: Change.allCases)
    func rule11_aTapOrAPINIsNoProof(change: Change) throws {
        let bench = try Bench(.withPIN)
        let person = Person(pin)
        try bench.add("key")
        try bench.setPolicy(.cheap(allowPIN, #""unlockWith": ["*", "key+pin"]"#))
        for way in ["key", "pin", "key+pin"] {
            expectFailure(.refused, "proof") {
                try change.make(to: bench.vault, proof: Proof(with: way, asking: person))
            }
        }
        #expect(person.prompts == [])
    }

    @Test func rule11_aPersonIsOfferedOnlyProofsForAChange() throws {
        let bench = try Bench(.withPIN)
        let person = Person(password, interactive: true)
        try bench.add("key")
        try bench.vault.rotate(proof: Proof(asking: person))
        #expect(person.prompts == ["Password"])
    }

    @Test func rule11_aProofLeavesTheLockAsItWas() throws {
        let bench = try Bench()
        try bench.rotate()
        #expect(try bench.state == .locked)
        try bench.open()
        try bench.rotate()
        #expect(try bench.state == .unlocked)
    }

    @Test(arguments: [FakeFactor.Condition.unstable, .crashing, .failing(.broken), .failing(.invalidated)])
    func rule11_aNewFactorIsTestedBeforeItIsStored(condition: FakeFactor.Condition) throws {
        let bench = try Bench()
        let before = try bench.header
        bench.key[1] = condition
        expectFailure(.unavailable) { try bench.add("key") }
        #expect(try bench.header == before)
        #expect(bench.key.forgotten.value == [1])
    }

    @Test func rule11_aStrongSecretHas256Bits() throws {
        let bench = try Bench()
        bench.key.secretBytes.value = 31
        expectFailure(.unavailable, "too short") { try bench.add("key") }
    }

    @Test func rule11_theTestUnlockReplaysTheAnswerThatCounted() throws {
        let bench = try Bench()
        let person = Person("12", "111111", "222222", pin, pin, interactive: true)
        try bench.vault.addFactor("pin", proof: bench.proof, asking: person)
        #expect(person.prompts == ["New PIN", "New PIN", "Repeat the new PIN", "New PIN", "Repeat the new PIN"])
        bench.expectOpens(with: "pin", typing: pin)
    }

    @Test func rule11_removingAFactorRotates() throws {
        let bench = try Bench(.withPIN)
        let keyID = try bench.keyID
        try bench.remove("pin")
        #expect(try bench.keyID != keyID)
        expectFailure(.unavailable, "No factor called") { try bench.unlock("pin", typing: pin) }
    }

    @Test func rule11_changingASecretRotates() throws {
        let bench = try Bench()
        let keyID = try bench.keyID
        try bench.vault.changeBaseline(proof: Proof(asking: Person(password)), asking: Person(newPassword))
        #expect(try bench.keyID != keyID)
        expectFailure(.wrongSecret) { try bench.unlock("password", typing: password) }
    }

    @Test func rule11_aPolicyThatBansAnEnrolmentRotatesAndDealsItNothing() throws {
        let bench = try Bench()
        try bench.add("key")
        let keyID = try bench.keyID
        try bench.setPolicy(.cheap(#""factorOptions": {"key": {"uv": "required"}}"#))
        #expect(try bench.keyID != keyID && bench.enrollment("key").wrapper == [])
        #expect(try bench.status(of: "key").state == .forbidden)
        expectFailure(.refused, "uv=required") { try bench.unlock("key") }
        expectFailure(.refused, "uv=required") {
            try bench.vault.addFactor("key", options: ["uv": "off"], proof: bench.proof, asking: Person())
        }
        try bench.setPolicy(.cheap())
        bench.expectOpens(with: "key")
    }

    @Test func rule11_theLastEnrolmentOfAKindInTheMainWayStays() throws {
        let bench = try Bench()
        try bench.add("key", label: "daily")
        try bench.add("key", label: "spare")
        try bench.setPolicy(.cheap(keyAndPassword))
        expectFailure(.refused, "main way") { try bench.remove("password") }
        expectFailure(.badInput, "several") { try bench.remove("key") }

        let slow = Person(bench.recoveryKey) { try bench.remove("daily") }
        expectFailure(.refused, "main way") {
            try bench.vault.removeFactor("spare", proof: Proof(with: "recovery", asking: slow))
        }
        #expect(try bench.status(of: "key").label == "spare")
    }

    @Test func rule11_aGuessableKindHasOneEnrolment() throws {
        let bench = try Bench(.withPIN)
        try bench.add("pin", label: "second", typing: "246802")
        #expect(try bench.kinds == ["password", "recovery", "pin"])
        expectFailure(.wrongSecret) { try bench.unlock("pin", typing: pin) }
        bench.expectOpens(with: "pin", typing: "246802")
    }

    @Test func rule12_theRecoveryKeyIsAlwaysAWayByItself() throws {
        let bench = try Bench()
        try bench.setPolicy(.cheap(#""unlockWith": ["password"]"#))
        expectFailure(.badInput, "combines") { try bench.setPolicy(.cheap(#""unlockWith": ["*", "recovery+key"]"#)) }
        expectFailure(.refused, "never removed") { try bench.remove("recovery") }
        bench.expectOpens(with: "recovery")
    }

    @Test func rule12_aNewRecoveryKeyReplacesTheOld() throws {
        let bench = try Bench()
        let person = Person()
        let keyID = try bench.keyID
        try bench.vault.addFactor("recovery", proof: bench.proof, asking: person)
        #expect(try bench.kinds == ["password", "recovery"] && bench.keyID != keyID)
        expectFailure(.wrongSecret) { try bench.open() }
        bench.expectOpens(with: "recovery", typing: person.given.joined())
    }

    @Test func rule12_aNewRecoveryKeyThatCannotBeWrittenOutReplacesNothing() throws {
        let bench = try Bench()
        let person = Person()
        person.onHandOver = { throw MortiseError(.failed, "The pipe is closed.") }
        expectFailure(.failed, "pipe") { try bench.vault.addFactor("recovery", proof: bench.proof, asking: person) }
        bench.expectOpens(with: "recovery")
    }

    @Test func aVaultHasAtMost64Enrolments() throws {
        let bench = try Bench()
        for _ in 1...62 { try bench.add("key") }
        expectFailure(.refused, "64") { try bench.add("key") }
        #expect(try Set(bench.vault.status().factors.map(\.label)).count == 64)
    }
}
