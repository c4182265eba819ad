import Testing

@testable import MortiseCore
@testable import MortiseEngine
@testable import MortiseStore

@Suite struct StateTests {
    @Test func theStateTableIsTheDocumentedOne() {
        let states: [VaultState] = [.unenrolled, .locked, .unlocked, .stale, .unavailable]
        let table: [VaultState.Event: [VaultState?]] = [
            .provisioned: [.locked, .locked, .locked, nil, .locked],
            .headerVerified: [.locked, .locked, .unlocked, .stale, .locked],
            .headerUnusable: [.unavailable, .unavailable, .unavailable, .unavailable, .unavailable],
            .wayGiven: [nil, .unlocked, .unlocked, nil, nil],
            .lock: [.unenrolled, .locked, .locked, .stale, .unavailable],
            .checkedIn: [nil, .locked, .unlocked, .locked, nil],
            .windowEnded: [nil, .stale, .stale, .stale, nil],
            .erased: [.unenrolled, .unenrolled, .unenrolled, .unenrolled, .unenrolled],
        ]
        #expect(states == VaultState.allCases)
        for event in VaultState.Event.allCases { #expect(states.map { $0.after(event) } == table[event], "\(event)") }
    }

    @Test(arguments: VaultState.Event.allCases)
    func rule6_aSessionHoldsKeysExactlyWhileItIsUnlocked(event: VaultState.Event) throws {
        let session = LockState(clock: FakeClock()) { _ in }
        session.apply(.headerVerified)
        let lease = try session.operation { operation in
            operation.hold(try VaultKeys(vaultID: [1]))
            return try session.admit(operation, holding: SessionKeys([:]))
        }
        session.apply(event)
        #expect(failure(of: lease.keys) == (session.state == .unlocked ? nil : .inputNeeded))
    }

    @Test func aVaultGoesThroughItsLife() throws {
        let bench = try Bench(.empty)
        let steps: [() throws -> Void] = [
            { try bench.vault.lock() }, { try bench.provision(.cheap()) }, { try bench.vault.lock() }, bench.open,
            bench.stop, { try bench.deviceFolder.replace(with: [:]) }, { try bench.recover() },
            { try bench.vault.destroy() },
        ]
        let states = try steps.map { step in
            try step()
            return try bench.state
        }
        #expect(states == [.unenrolled, .unlocked, .locked, .unlocked, .locked, .unavailable, .unlocked, .unenrolled])
    }

    @Test func theVaultsOwnStateIsReportedBeforeAnythingAboutAFactor() throws {
        let empty = try Bench(.empty)
        let damaged = try Bench()
        try damaged.damage("header", of: "vault")
        for (bench, code) in [(empty, MortiseError.Code.unenrolled), (damaged, .damaged)] {
            expectFailure(code) { try bench.unlock("unheard-of") }
            expectFailure(code) { try bench.add("unheard-of", label: "") }
            expectFailure(code) { try bench.remove("unheard-of") }
            expectFailure(code) { try bench.get("mail") }
        }
        expectFailure(.unenrolled) { try empty.recover() }
        #expect(empty.root.names == [])
    }
}
