import Foundation
import Testing

@testable import MortiseCore
@testable import MortiseEngine
@testable import MortisePolicy
@testable import MortiseStore

@Suite(.withEachDeviceKey) struct DeviceTests {
    @Test(arguments: [nil, "password", "pin", "key"])
    func rule3_aCopyWithoutItsDeviceKeyFailsBeforeAnyPromptOrStretching(way: String?) throws {
        let bench = try Bench(.withPIN)
        let thief = try Bench(.empty)
        try bench.add("key")
        try thief.putBack(bench.folder.contents())
        let person = Person(password, interactive: true)
        let error = expectFailure(.unavailable, "device key") { try thief.vault.unlock(with: way, asking: person) }
        expectFailure(.unavailable, "device key") { try thief.vault.rotate(proof: Proof(with: way, asking: person)) }
        #expect(error?.remedy == .recover)
        #expect(person.prompts == [] && thief.key.derived.value == [] && thief.device.count(.bind) == 0)
        #expect(try thief.state == .unavailable)
    }

    @Test func rule3_anotherKeyUnderTheSameNameFailsBeforeAnyPrompt() throws {
        let bench = try Bench()
        let person = Person(password)
        try bench.device.real.create(bench.header.binding)
        bench.stop()
        expectFailure(.damaged, "header") { try bench.vault.unlock(asking: person) }
        #expect(person.prompts == [])
    }

    @Test func rule3_aDeviceKeyThatGoesIsMissedAtOnceAndUntilItIsBack() throws {
        let bench = try Bench()
        let person = Person(password)
        try bench.open()
        let keys = try bench.deviceFolder.contents()
        try bench.deviceFolder.replace(with: [:])
        expectFailure(.unavailable, "device key") { try bench.vault.unlock(asking: person) }
        // It may be the last chance to read them.
        #expect(try bench.get("mail") == "hunter2" && person.prompts == [])
        try bench.vault.lock()
        #expect(try bench.state == .unavailable)
        expectFailure(.unavailable, "device key") { try bench.get("mail") }

        try bench.deviceFolder.replace(with: keys)
        #expect(try bench.state == .locked)
        #expect(try bench.vault.status().reason == nil)
    }

    @Test func rule3_theRecoveryKeyAloneOpensACopy() throws {
        let bench = try Bench()
        let elsewhere = try Bench(.empty)
        try elsewhere.putBack(bench.folder.contents())
        elsewhere.recoveryKey = bench.recoveryKey
        try elsewhere.recover()
        #expect(try elsewhere.get("mail") == "hunter2")
    }

    @Test func rule26_statusSaysWhatKeepsTheDeviceKey() throws {
        for bench in [try Bench(), try Bench(.empty)] {
            #expect(try bench.vault.status().protection == (bench.chip == nil ? .software : .tpm))
        }
    }

    @Test func rule26_theSoftwareKeyClaimsNoMoreThanItIs() {
        #expect(SoftwareDeviceKey(folder: "unused").protection == .software)
    }

    @Test func rule26_statusSaysWhichFactorsHaveARetryLimit() throws {
        let bench = try Bench(.withPIN)
        #expect(try bench.kinds == ["password", "recovery", "pin"])
        #expect(try bench.vault.status().factors.map(\.triesLeft) == [nil, nil, 10])
    }

    @Test func rule26_aPolicyThatRequiresHardwareNeverGetsSoftware() throws {
        let policy = try Policy.cheap(#""requireHardwareKey": true"#)
        let empty = try Bench(.empty)
        let bench = try Bench()
        let person = Person(password)
        guard bench.chip != nil else {
            expectFailure(.refused, "hardware") { try empty.vault.provision(policy: policy, asking: person) }
            expectFailure(.refused, "hardware") { try bench.setPolicy(policy) }
            return #expect(person.prompts == [])
        }
        try empty.provision(policy)
        let elsewhere = try DeviceKinds.$isTPM.withValue(false) { try Bench(.empty) }
        try elsewhere.putBack(empty.folder.contents())
        elsewhere.recoveryKey = empty.recoveryKey
        expectFailure(.refused, "hardware") { try elsewhere.recover() }
    }

    @Test(arguments: ["password", "pin"])
    func rule15_aGuessThatTheDeviceCouldNotCheckCostsNothing(kind: Kind) throws {
        let bench = try Bench(.withPIN)
        expectFailure(.wrongSecret) { try bench.unlock("\(kind)", typing: "000000") }
        bench.device.failing.value = [.bind]
        for _ in 1...3 { expectFailure(.unavailable, "busy") { try bench.unlock("\(kind)", typing: "000000") } }
        #expect(try bench.misses(kind) == 1)
    }

    @Test func aDeviceThatIsBusyLeavesAnUnlockedVaultItsRecordsAndAsksNothing() throws {
        let bench = try Bench()
        let person = Person(password)
        try bench.open()
        bench.device.failing.value = [.holds, .open]
        expectFailure(.unavailable, "busy") { try bench.vault.unlock(asking: person) }
        let status = try bench.vault.status()
        #expect(status.state == .unlocked && status.reason == WatchedDevice.busy.message && status.factors.count == 2)
        #expect(try bench.get("mail") == "hunter2" && person.prompts == [])
        try bench.vault.lock()
        #expect(try bench.state == .unavailable)
    }

    @Test func rule26_aDeviceThatIsOnlyBusyIsNotReplaced() throws {
        let bench = try Bench(.withPIN)
        bench.device.failing.value = [.open]
        expectFailure(.unavailable, "busy") { try bench.recover() }
        #expect(try bench.vault.status().reason == WatchedDevice.busy.message)
        bench.device.failing.value = []
        #expect(try bench.status(of: "pin").state == .ready)
    }

    @Test func filesAreTheirOwnersAlone() throws {
        let bench = try Bench(.empty)
        try bench.provision(.cheap())
        for folder in [bench.folder, bench.deviceFolder] + (bench.chip == nil ? [] : [bench.ledgerFolder]) {
            #expect(folder.names != [])
            for path in [folder.path] + folder.names.map({ folder[$0].path }) {
                #expect(try #require(try Files.status(of: path)).st_mode & 0o077 == 0, "\(path)")
            }
        }
    }

    @Test func rule3_aDeviceKeyThatChangesUnderAnOpenVaultFailsBeforeAnyPrompt() throws {
        let bench = try Bench()
        try bench.deviceFolder.write(.random(count: 32), to: bench.keyFile)
        let person = Person(password)
        expectFailure(.damaged) { try bench.vault.unlock(asking: person) }
        #expect(person.prompts == [])
    }
}
