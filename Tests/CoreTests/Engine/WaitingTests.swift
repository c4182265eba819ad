import Testing

@testable import MortiseCore
@testable import MortiseEngine
@testable import MortisePolicy
@testable import MortiseStore

/// What a caller may do while the vault is busy, and from within its callbacks.
struct WaitingTests {
    let bench: Bench

    init() throws { bench = try Bench() }

    @Test(arguments: [false, true]) func aFactorMayCallTheVaultAsItForgets(isDestroying: Bool) throws {
        try bench.add("key")
        let vault = try bench.vault
        let answer = Shared<Result<Policy, any Error>?>(nil)
        bench.key.whileForgetting.value = { answer.value = Result(catching: vault.policy) }
        if isDestroying {
            try vault.destroy()
            #expect(throws: MortiseError.noVault) { try answer.value?.get() }
        } else {
            try bench.remove("key")
            _ = try #require(answer.value).get()
        }
        #expect(bench.key.forgotten.value == [1])
    }

    @Test func statusAndReadsGoOnDuringARotation() throws {
        try bench.open()
        let vault = try bench.vault
        let recoveryKey = bench.recoveryKey
        let gate = Gate()
        bench.device.before(next: .setAnchor) { try gate.hold() }
        let rotation = Background { try vault.rotate(proof: Proof(with: "recovery", asking: Person(recoveryKey))) }
        try gate.waitForArrival()
        #expect(vault.status().state == .unlocked && vault.status().factors.count == 2)
        #expect(try bench.get("mail") == "hunter2")
        gate.open()
        try rotation.value()
        #expect(try bench.get("mail") == "hunter2")
    }

    @Test func aReadDuringALongWriteSeesNoneOfItAndEndsAtALock() throws {
        try bench.open()
        let unlocked = try bench.vault.unlocked()
        let gate = Gate()
        let write = Background {
            try unlocked.writing(isLong: true) { records in
                try records.remove(Name("mail", as: "name"))
                try gate.hold()
            }
        }
        try gate.waitForArrival()
        #expect(try bench.get("mail") == "hunter2" && bench.names() == ["mail"])
        try bench.vault.lock()
        #expect(throws: MortiseError.locked) { try unlocked.names() }
        gate.open()
        try write.value()
        try bench.open()
        #expect(try bench.names().isEmpty)
    }

    @Test func aDeviceThatCallsTheVaultDuringACommitGetsAnAnswerOrAnError() throws {
        let vault = try bench.vault
        let seen = Shared<(VaultState, Policy?)?>(nil)
        _ = vault.status()
        bench.device.before(next: .setAnchor) { seen.value = (vault.status().state, try? vault.policy()) }
        try bench.rotate()
        #expect(seen.value?.0 == .locked && seen.value?.1 == nil)
    }
}
