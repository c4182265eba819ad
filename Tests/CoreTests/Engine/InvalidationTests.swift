import MortiseFactors
import Testing

@testable import MortiseCore
@testable import MortiseEngine
@testable import MortisePolicy
@testable import MortiseStore

@Suite struct InvalidationTests {
    private let bench: Bench

    init() throws {
        bench = try Bench()
        try bench.add("key", label: "daily")
    }

    @Test func rule16_anInvalidatedFactorLosesItsWrapperAtOnce() throws {
        bench.key[1] = .failing(.invalidated)
        expectFailure(.unavailable, "says invalidated") { try bench.unlock("key") }
        #expect(try Loot(bench).enrollment("key").wrapper == [])
        #expect(bench.key.forgotten.value == [1])
        bench.key[1] = .working
        expectFailure(.unavailable, "no longer opens") { try bench.unlock("key") }
    }

    @Test func rule16_statusKeepsTheReasonAndTheVaultKeepsItsState() throws {
        bench.key[1] = .failing(.invalidated)
        try bench.open()
        expectFailure(.unavailable) { try bench.unlock("key") }
        #expect(try bench.state == .unlocked)
        bench.expectOpens(with: "recovery")
        let status = try bench.status(of: "key")
        #expect(status.state == .invalidated && status.reason == "The key says invalidated.")
        #expect(try bench.vault.status().ways == ["password", "recovery"])
    }

    @Test func rule16_theNextUnlockRotatesAndOnlyThatOne() throws {
        let keyID = try bench.keyID
        bench.key[1] = .failing(.invalidated)
        expectFailure(.unavailable) { try bench.unlock("key") }
        #expect(try bench.keyID == keyID)
        bench.expectOpens(with: "recovery")
        let rotated = try bench.keyID
        bench.expectOpens(with: "recovery")
        #expect(try rotated != keyID && bench.keyID == rotated)
    }

    @Test func rule16_aRotationThatIsDueAndFailsKeepsNobodyOut() throws {
        let keyID = try bench.keyID
        let person = Person(bench.recoveryKey)
        bench.key[1] = .failing(.invalidated)
        expectFailure(.unavailable) { try bench.unlock("key") }
        try bench.vault.contents.withStorage { try $0.store.records.database.execute("PRAGMA query_only = ON") }
        try bench.vault.unlock(with: "recovery", asking: person)
        #expect(try person.wasTold("due to be replaced") && bench.get("mail") == "hunter2")
        bench.expectOpens(with: "recovery")
        #expect(try bench.keyID != keyID)
    }

    @Test(arguments: [FakeFactor.Condition.failing(.invalidated), .absent, .failing(.broken), .crashing, .unstable])
    func rule16_theSpareGoesOn(condition: FakeFactor.Condition) throws {
        try bench.add("key", label: "spare")
        bench.key[1] = condition
        bench.expectOpens(with: "key")
    }

    @Test(arguments: [FakeFactor.Condition.absent, .failing(.absent), .failing(.broken), .crashing])
    func rule16_anAbsentOrBrokenFactorLosesNothingAndBlocksNothing(condition: FakeFactor.Condition) throws {
        let before = try bench.header
        bench.key[1] = condition
        expectFailure(.unavailable) { try bench.unlock("key") }
        #expect(try bench.header == before)
        try bench.rotate()
        bench.key[1] = .working
        bench.expectOpens(with: "key")
    }

    @Test func rule16_aGuessableFactorThatIsBrokenOrBlockedIsNotCharged() throws {
        try bench.add("quiz", typing: "answer")
        for (reason, code) in [(FactorError.Reason.broken, MortiseError.Code.unavailable), (.blocked, .wait)] {
            bench.quiz[1] = .failing(reason)
            expectFailure(code) { try bench.unlock("quiz") }
        }
        #expect(try bench.misses("quiz") == 0)
    }

    @Test func rule16_anUnknownFactorLosesNothingAndBlocksNothing() throws {
        bench.uninstalled = ["key"]
        bench.stop()
        expectFailure(.unavailable, "installed") { try bench.unlock("key") }
        try bench.vault.unlock(asking: Person(password, interactive: true))
        try bench.rotate()
        try bench.setPolicy(.cheap())
        bench.uninstalled = []
        bench.expectOpens(with: "key")
    }

    @Test func rule16_aHungFactorBlocksNothing() throws {
        let vault = try bench.vault
        let gate = Gate()
        bench.key.whileDeriving.value = gate.hold
        let hung = Background { failure { try vault.unlock(with: "key", asking: Person()) } }
        try gate.waitForArrival()
        try bench.unlock("password", typing: password)
        try bench.put("bank", "other")
        try bench.rotate()
        vault.lock()
        gate.open()
        #expect(try hung.value() == .cancelled)
        try bench.unlock("key")
    }

    @Test func rule16_anInvalidatedEnrolmentDoesNotTakeItsSuccessorWithIt() throws {
        try bench.add("quiz", typing: "answer")
        let vault = try bench.vault
        let recoveryKey = bench.recoveryKey
        bench.quiz[1] = .failing(.invalidated)
        bench.quiz.whileDeriving.value = {
            let proof = Proof(with: "recovery", asking: Person(recoveryKey))
            try vault.addFactor("quiz", proof: proof, asking: Person("another"))
        }
        expectFailure(.unavailable) { try bench.unlock("quiz") }
        #expect(try bench.status(of: "quiz").state == .ready)
    }

    @Test func rule16_aNewEnrolmentTakesAnInvalidatedOnesPlace() throws {
        bench.key[1] = .failing(.invalidated)
        expectFailure(.unavailable) { try bench.unlock("key") }
        try bench.add("key", label: "daily")
        #expect(try bench.kinds == ["password", "recovery", "key"])
        bench.expectOpens(with: "daily")
    }

    @Test func rule14_neitherTheBaselineNorTheRecoveryKeyCanBeInvalidated() throws {
        let factors = [FakeFactor("password", .guessable), FakeFactor("recovery", .strong)]
        let vault = try Vault(at: bench.root["other"].path, factors: Registry(factors), deviceKey: bench.device)
        try vault.provision(policy: .cheap(), asking: Person(password))
        for factor in factors {
            factor[1] = .failing(.invalidated)
            expectFailure(.unavailable) { try vault.unlock(with: factor.title, asking: Person()) }
        }
        #expect(vault.status().factors.map(\.state) == [.ready, .ready])
    }
}
