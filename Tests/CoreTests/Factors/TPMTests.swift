import Testing

@testable import MortiseCore
@testable import MortiseEngine
@testable import MortisePolicy
@testable import MortiseStore

/// What only a chip does. The suites that are marked `withEachDeviceKey` hold it to all the rest.
@Suite(.withTPM) struct TPMTests {
    private let bench: Bench
    private let chip: Simulator

    init() throws {
        bench = try Bench(.withPIN)
        chip = try #require(bench.chip)
    }

    /// Returns what puts back every file as it is now.
    private func snapshot() throws -> () throws -> Void {
        bench.stop()
        let copies = try [bench.folder, bench.deviceFolder, bench.ledgerFolder].map { ($0, try $0.contents()) }
        return {
            bench.stop()
            for (folder, contents) in copies { try folder.replace(with: contents) }
        }
    }

    private var lockoutCounter: Substring? {
        get throws {
            try chip.tool("getcap", "properties-variable").split(separator: "\n").first {
                $0.contains("LOCKOUT_COUNTER")
            }
        }
    }

    @Test func rule13_restoringTheFilesAfterEachMissGainsNoGuess() throws {
        let restore = try snapshot()
        for left in (0...9).reversed() {
            expectFailure(.wrongSecret, left == 0 ? "last try" : "\(left) tr") {
                try bench.unlock("pin", typing: "000000")
            }
            try restore()
        }
        expectFailure(.unavailable) { try bench.unlock("pin", typing: pin) }
        bench.expectOpens(with: "password", typing: password)
    }

    @Test func rule13_theChipRefusesTheRightPINThoughTheVaultNeverHeardOfTheMisses() throws {
        let header = try bench.header
        let enrollment = try bench.enrollment("pin")
        for left in (0...9).reversed() {
            #expect(throws: DeviceKeyError.wrong(triesLeft: left)) {
                try bench.device.bind(.random(), state: enrollment.deviceState, under: header.binding)
            }
        }
        expectFailure(.unavailable, "no more tries") { try bench.unlock("pin", typing: pin) }
        #expect(try bench.status(of: "pin").state == .invalidated && chip.resources.count == 1)
        bench.expectOpens(with: "password", typing: password)
    }

    @Test func rule15_theRightPINClearsTheChipsCount() throws {
        expectFailure(.wrongSecret, "9 tries") { try bench.unlock("pin", typing: "000000") }
        try bench.unlock("pin", typing: pin)
        expectFailure(.wrongSecret, "9 tries") { try bench.unlock("pin", typing: "000000") }
    }

    @Test(arguments: [(3, 5), (5, 3)])
    func rule26_aNewLimitReachesTheChipAtThePINsNextUnlock(first: Int, second: Int) throws {
        try bench.setPolicy(.cheap(#""pinTries": \#(first)"#))
        try bench.add("pin", typing: pin)
        try bench.setPolicy(.cheap(#""pinTries": \#(second)"#))
        #expect(try bench.status(of: "pin").triesLeft == 3)
        try bench.unlock("pin", typing: pin)
        let header = try bench.header
        let enrollment = try bench.enrollment("pin")
        #expect(try bench.status(of: "pin").triesLeft == second && chip.resources.count == 2)
        #expect(throws: DeviceKeyError.wrong(triesLeft: second - 1)) {
            try bench.device.bind(.random(), state: enrollment.deviceState, under: header.binding)
        }
    }

    @Test func rule14_twoHundredWrongPasswordsTouchNeitherThePasswordNorTheLockout() throws {
        for _ in 1...200 {
            expectFailure(.wrongSecret) { try bench.unlock("password", typing: "not the password") }
            bench.clock.pass(3600)
        }
        #expect(try bench.device.count(.bind) == 200 && lockoutCounter == "TPM2_PT_LOCKOUT_COUNTER: 0x0")
        bench.expectOpens(with: "password", typing: password)
    }

    @Test func powerCutsDoNotCountTowardsTheLockout() throws {
        for _ in 1...4 {
            try bench.unlock("pin", typing: pin)
            expectFailure(.wrongSecret) { try bench.unlock("pin", typing: "000000") }
            chip.stop()
            try chip.start()
        }
        #expect(try lockoutCounter == "TPM2_PT_LOCKOUT_COUNTER: 0x0")
    }

    @Test func rule20_anOlderCopyOfEveryFileIsFound() throws {
        let restore = try snapshot()
        try bench.rotate()
        try restore()
        #expect(try bench.vault.status().reason == Header.olderCopyWarning)
        bench.expectOpens(with: "password", typing: password)
        bench.stop()
        #expect(try bench.vault.status().reason == nil && chip.resources.count == 1)
    }

    @Test func rule20_aPowerCutThatLosesTheLastExtendIsNoAlarm() throws {
        let before = try chip.state.contents()
        try bench.rotate()
        bench.stop()
        chip.stop()
        try chip.state.replace(with: before)
        try chip.start()
        #expect(try bench.vault.status().reason == nil && bench.vault.statusReader.isAnchored())
    }

    @Test func rule9_vaultsShareOneAnchorAndADestroyedOneDoesNotComeBackAsCurrent() throws {
        let other = try Bench(.empty, beside: bench)
        try other.provision(.cheap())
        #expect(try chip.resources.count == 2)
        let copies = try [bench.folder, bench.deviceFolder].map { ($0, try $0.contents()) }
        try bench.vault.destroy()
        #expect(try chip.resources.count == 1)
        other.stop()
        #expect(try other.vault.status().reason == nil)

        bench.stop()
        for (folder, contents) in copies { try folder.replace(with: contents) }
        #expect(try bench.vault.status().reason == Header.olderCopyWarning)
    }

    @Test func rule9_anIndexThatSomeoneElseHasSinceDefinedIsLeftAlone() throws {
        let indices = try chip.handles("nv-index")
        for index in indices {
            try chip.tool("nvundefine", index)
            try chip.tool("nvdefine", index, "--size=8")
        }
        try bench.vault.destroy()
        #expect(try bench.traces == indices)
    }

    @Test func theChipsClockOnlyGoesForward() throws {
        let first = try #require(try bench.vault.statusReader.poweredTime())
        Machine.pause(milliseconds: 50)
        #expect(try #require(try bench.vault.statusReader.poweredTime()) > first)
    }
}
