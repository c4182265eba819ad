import Foundation
import Testing

@testable import MortiseCore
@testable import MortiseCrypto
@testable import MortiseEngine
@testable import MortisePolicy
@testable import MortiseStore

@Suite struct LockTests {
    @Test func rule6_aSecretDoesNotPrint() {
        let secret = Secret("hunter2")
        var shown = ["\(secret)", String(reflecting: secret), "\([secret])", "\(Optional(secret) as Any)", ""]
        dump((secret, RecordKey()), to: &shown[4])
        for text in shown { #expect(text.contains("<secret>") && !text.contains("hunter2") && !text.contains("104")) }
        #expect(Mirror(reflecting: secret).children.isEmpty)
        #expect(!((secret as Any) is any Encodable) && !((secret as Any) is any Equatable))
    }

    @Test func rule6_longLivedKeysAreInLockedMemoryThatIsNeverDumped() throws {
        let bench = try Bench()
        try bench.open()
        let keys = try bench.keys
        let maps = try #require(try Files.read("/proc/self/smaps", upTo: 64 << 20)).text.split(separator: "\n")
        let all: [any SymmetricKey] = [keys.account, keys.index, keys.names]
        for key in all {
            let page = key.withExposedBytes { UInt(bitPattern: $0.baseAddress) } & ~UInt(getpagesize() - 1)
            let mapping = maps.drop { !$0.hasPrefix(String(page, radix: 16) + "-") }
            let flags = try #require(mapping.first { $0.hasPrefix("VmFlags:") }).split(separator: " ")
            #expect(flags.contains("lo") && flags.contains("dd"))
        }
    }

    @Test func rule6_noSecretReachesAFileAnEventOrAMessage() throws {
        let bench = try Bench(.empty)
        try bench.provision(.cheap())
        let error = expectFailure(.wrongSecret) { try bench.unlock("password", typing: password + "!") }
        let said = "\(bench.events.value) \(error?.message ?? "") \(try bench.vault.status())"
        for secret in [password, bench.recoveryKey, "hunter2"] {
            #expect(try !bench.folder.holds(Array(secret.utf8)) && !bench.deviceFolder.holds(Array(secret.utf8)))
            #expect(!said.contains(secret))
        }
    }

    @Test func rule6_lockDropsEveryKey() throws {
        let bench = try Bench()
        try bench.open()
        let open = try bench.vault.unlocked()
        weak let account = try bench.keys.account
        weak let index = try bench.keys.index
        weak let names = try bench.keys.names
        #expect(account != nil && index != nil && names != nil)
        try bench.vault.lock()
        #expect(account == nil && index == nil && names == nil)
        expectFailure(.inputNeeded) { try open.names() }
    }

    @Test func rule6_aHandleStaysDeadAfterAnotherUnlock() throws {
        let bench = try Bench()
        try bench.open()
        let record = try bench.vault.unlocked().record("mail")
        try bench.vault.lock()
        try bench.open()
        expectFailure(.inputNeeded) { try record.field("password") }
        expectFailure(.inputNeeded) { try record.set("password", to: Secret("changed")) }
        expectFailure(.inputNeeded) { try record.remove() }
        #expect(try bench.get("mail") == "hunter2")
    }

    @Test func rule6_lockEndsAnExportAndABackup() throws {
        let bench = try Bench()
        try bench.open()
        try bench.put("bank", "other")
        var pieces = 0
        func lockAfterAPiece() throws {
            pieces += 1
            try bench.vault.lock()
        }
        expectFailure(.inputNeeded) { try bench.vault.unlocked().backUp { _ in try lockAfterAPiece() } }
        expectFailure(.cancelled) { try bench.vault.contents.export(proof: bench.proof) { _ in try lockAfterAPiece() } }
        #expect(pieces == 2)
    }

    @Test func rule6_lockBeatsAnUnlockAtItsPrompt() throws {
        let bench = try Bench()
        let vault = try bench.vault
        expectFailure(.cancelled, "locked") { try vault.unlock(asking: Person(password, meanwhile: vault.lock)) }
        #expect(try bench.state == .locked && bench.misses("password") == 0)
    }

    @Test func rule6_lockBeatsAnUnlockInItsStretching() throws {
        let bench = try Bench()
        let vault = try bench.vault
        let gate = Gate()
        bench.device.before(next: .bind, gate.hold)
        let unlock = Background { failure { try vault.unlock(asking: Person(password)) } }
        try gate.waitForArrival()
        vault.lock()
        gate.open()
        #expect(try unlock.value() == .cancelled)
        #expect(try bench.state == .locked && bench.misses("password") == 0)
    }

    @Test func rule6_lockBeatsAnUnlockThatHasItsKeysAlready() throws {
        let bench = try Bench()
        bench.onceOpened.value = try bench.vault.lock
        expectFailure(.cancelled, "locked") { try bench.open() }
        #expect(try bench.state == .locked)
    }

    @Test func rule6_lockBeatsAChange() throws {
        let bench = try Bench()
        let before = try bench.header
        bench.key.whileDeriving.value = try bench.vault.lock
        expectFailure(.cancelled, "locked") { try bench.add("key") }
        #expect(try bench.header == before)
        #expect(bench.key.forgotten.value == [1])
    }

    @Test(arguments: [true, false])
    func rule6_lockBeatsACommitThatHasItsKeysAlready(rotating: Bool) throws {
        let bench = try Bench()
        let before = try bench.header
        let vault = try bench.vault
        expectFailure(.cancelled, "locked") {
            try vault.lockState.operation { lease in
                try vault.unlocker.take(bench.proof, for: lease)
                try vault.committer.change(asking: GuardedConversation(host: Person(), lease: lease)) { draft in
                    draft.rotates = rotating
                    vault.lock()
                }
            }
        }
        #expect(try Loot(bench).header == before)
        try bench.open()
        #expect(try bench.get("mail") == "hunter2")
    }

    @Test func rule6_lockBeatsProvisioning() throws {
        let bench = try Bench(.empty)
        let person = Person(password)
        person.onHandOver = try bench.vault.lock
        expectFailure(.cancelled, "locked") { try bench.vault.provision(policy: .cheap(), asking: person) }
        #expect(try bench.traces == [])
    }

    @Test func anIdleVaultLocksAndUseKeepsItOpen() throws {
        let bench = try Bench()
        try bench.setPolicy(.cheap(#""idleLock": "90s""#))
        bench.stop()
        try bench.open()
        let record = try bench.vault.unlocked().record("mail")
        bench.clock.pass(89)
        #expect(try bench.vault.lockIfIdle() == .seconds(1))
        #expect(try record.field("password").text == "hunter2")
        #expect(try bench.vault.lockIfIdle() == .seconds(90))
        bench.clock.pass(90)
        expectFailure(.inputNeeded) { try record.field("password") }
        #expect(bench.events.value.last == .lockedWhenIdle)
    }

    @Test func neitherStatusNorTheWallClockDelaysTheIdleLock() throws {
        let bench = try Bench()
        try bench.open()
        try bench.setPolicy(.cheap(#""idleLock": "90s""#))
        bench.clock.pass(60)
        bench.clock.setWallClock(ahead: -3600)
        #expect(try bench.state == .unlocked)
        bench.clock.pass(30)
        #expect(try bench.state == .locked)
    }

    @Test func aLongerIdleLockDoesNotReviveAVaultThatRanOut() throws {
        let bench = try Bench()
        try bench.setPolicy(.cheap(#""idleLock": "90s""#))
        try bench.open()
        bench.clock.pass(90)
        try bench.setPolicy(.cheap())
        #expect(try bench.state == .locked)
    }

    @Test func byDefaultAVaultNeverLocksByItself() throws {
        let bench = try Bench()
        try bench.open()
        bench.clock.pass(400 * 86400)
        #expect(try bench.vault.lockIfIdle() == nil && bench.state == .unlocked)
    }
}
