import Testing

@testable import MortiseCore
@testable import MortiseEngine
@testable import MortiseMembership
@testable import MortiseStore

@Suite struct FreshnessTests {
    private let bench: Bench

    init() throws { bench = try Bench(managedBy: tenDays) }

    private func expectStale(_ words: String, sourceLocation: SourceLocation = #_sourceLocation) throws {
        let person = Person(password)
        expectFailure(.reconnect, words, sourceLocation: sourceLocation) { try bench.vault.unlock(asking: person) }
        #expect(try bench.state == .stale && bench.reason.contains(words), sourceLocation: sourceLocation)
        #expect(person.prompts == [], sourceLocation: sourceLocation)
    }

    @Test func rule19_elapsedEqualToTheLimitIsStale() throws {
        bench.pass(10 * day - 1)
        #expect(try bench.state == .locked && bench.secondsLeft == 1)
        bench.pass(1)
        try expectStale("offline")
        #expect(expectFailure(.reconnect) { try bench.vault.unlocked() }?.cause == .checkInNeeded)
        try bench.vault.checkIn()
        #expect(try bench.state == .locked && bench.secondsLeft == 10 * day)
    }

    @Test func rule19_aClockThatJumpsAheadEndsTheWindowUntilACheckIn() throws {
        bench.clock.setWallClock(ahead: day)
        #expect(try bench.secondsLeft == 9 * day)
        bench.clock.setWallClock(ahead: 9 * day)
        try expectStale("clock jumped ahead")
        bench.clock.setWallClock(ahead: -10 * day)
        bench.stop()
        try expectStale("clock")
        try bench.vault.checkIn()
        #expect(try bench.state == .locked)
    }

    @Test func rule19_moreThanFiveMinutesBackIsARollbackThatOutlastsTheClock() throws {
        bench.clock.setWallClock(ahead: -300)
        #expect(try bench.state == .locked)
        bench.clock.setWallClock(ahead: -1)
        try expectStale("clock was turned back")
        bench.clock.setWallClock(ahead: 301)
        bench.stop()
        try expectStale("clock was turned back")
    }

    @Test func rule19_smallStepsBackAddUp() throws {
        for _ in 0..<5 {
            bench.clock.setWallClock(ahead: -60)
            bench.reboot()
            #expect(try bench.state == .locked)
        }
        bench.clock.setWallClock(ahead: -60)
        try expectStale("clock")
    }

    @Test func rule19_aClockThatIsHeldStillGainsNothingOverReboots() throws {
        for left in (1...9).reversed() {
            bench.pass(day)
            bench.clock.setWallClock(ahead: -day)
            #expect(try bench.secondsLeft == left * day)
            bench.reboot()
        }
        bench.clock.reboot(upFor: day)
        try expectStale("offline")
    }

    @Test func rule19_timeSwitchedOffCountsByTheWallClock() throws {
        bench.reboot(downFor: 4 * day, upFor: 60)
        #expect(try bench.secondsLeft == 6 * day - 60)
        bench.reboot(downFor: 6 * day - 60)
        try expectStale("offline")
    }

    @Test func rule19_aBootClockThatRunsBackwardsIsStale() throws {
        bench.stop()
        bench.clock.pass(-1)
        try expectStale("boot clock")
    }

    @Test func rule19_anUnlockSavesTheTimeOffline() throws {
        bench.pass(3 * day)
        try bench.unlock("password", typing: password)
        #expect(try bench.header.membership?.freshness.elapsed == .seconds(3 * day))
    }

    @Test(.withEachDeviceKey) func rule19_anOlderCopyForcesACheckIn() throws {
        bench.stop()
        let copy = try bench.folder.contents()
        bench.pass(3600)
        try bench.unlock("password", typing: password)
        try bench.putBack(copy)
        try expectStale("older copy")
        try bench.vault.checkIn()
        try bench.unlock("password", typing: password)
        bench.expectOpens(with: "password", typing: password)
    }

    @Test(.withTPM) func rule19_theTimeOfflineIsAnchoredInATPMAtMostHourly() throws {
        let before = bench.device.count(.setAnchor)
        for _ in 0..<25 {
            bench.pass(300)
            try bench.vault.headers.saveElapsed()
        }
        #expect(bench.device.count(.setAnchor) == before + 2)
    }

    @Test(.withTPM) func rule19_aTPMsClockCountsBootsThatNobodySaw() throws {
        let powered = try #require(try bench.device.poweredTime(for: bench.header.binding))
        bench.reboot()
        try bench.chip?.tool("setclock", "\((powered + .seconds(10 * day)).milliseconds)")
        try expectStale("offline")
    }

    @Test func rule18_aStaleVaultAsksNothingAndStretchesNothing() throws {
        try bench.vault.addFactor("key", proof: bench.passwordProof, asking: Person())
        let account = Account(name: "user", uid: 1000)
        _ = try bench.vault.ties.tieEnrollments(to: account)
        bench.pass(10 * day)
        let binds = bench.device.count(.bind)
        let touches = bench.key.derived.value
        let person = Person(password, interactive: true)
        let vault = try bench.vault
        let proof = Proof(asking: person)
        let uses: [() throws -> Any] = [
            { try vault.unlock(asking: person) }, { try vault.unlock(with: "key", asking: person) },
            { try vault.unlock(with: "nothing", asking: person) }, { try vault.unlocked() },
            { _ = try vault.logins.logIn(to: account, ways: [], asking: person) },
            { try vault.logins.follow(loginPassword: Secret(password)) }, { try vault.rotate(proof: proof) },
            { try vault.addFactor("key", proof: proof, asking: person) },
            { try vault.removeFactor("key", proof: proof) },
            { try vault.contents.export(proof: proof) { _ in } },
            { try vault.recover(keyFrom: person, asking: person) },
        ]
        for use in uses { expectFailure(.reconnect, "offline", use) }
        #expect(person.prompts == [] && bench.device.count(.bind) == binds && bench.key.derived.value == touches)
    }

    @Test func rule18_aWindowThatEndsAtThePromptCostsNoTryAndReleasesNothing() throws {
        let binds = bench.device.count(.bind)
        expectFailure(.reconnect) { try bench.vault.unlock(asking: Person(password) { bench.pass(10 * day) }) }
        #expect(try bench.device.count(.bind) == binds && bench.misses("password") == 0)
    }

    @Test func rule18_aWindowThatEndsAfterTheCheckReleasesNothing() throws {
        bench.onceOpened.value = { [clock = bench.clock] in clock.pass(10 * day) }
        expectFailure(.reconnect) { try bench.unlock("password", typing: password) }
        #expect(try !bench.vault.lockState.isUnlocked)
    }

    @Test func rule18_anUnlockedVaultDropsItsKeysOnTime() throws {
        let open = try bench.vault.unlock(asking: Person(password))
        bench.pass(9 * day)
        #expect(try bench.vault.lockIfIdle() == .seconds(day))
        bench.pass(day)
        #expect(try bench.vault.lockIfIdle() == nil && open.lease.isRevoked)
        expectFailure(.reconnect) { try open.names() }
        try bench.vault.checkIn()
        #expect(try bench.state == .locked)
    }

    @Test func rule18_anUnlockUsesNoNetworkAndRenewsNothing() throws {
        let before = try #require(bench.vault.status().managed)
        let requests = bench.authority.state.value.requests
        bench.pass(8 * day - 1)
        let early = Person(password)
        let late = Person(password)
        try bench.vault.unlock(asking: early)
        bench.pass(1)
        try bench.vault.unlock(asking: late)
        #expect(early.told == [] && late.wasTold("expires in 48 hours"))
        let after = try #require(bench.vault.status().managed)
        #expect(bench.authority.state.value.requests == requests)
        #expect(
            (after.lastChecked, after.lastSynchronized, after.expiresAt) == (
                before.lastChecked, before.lastSynchronized, before.expiresAt
            ))
        try bench.vault.checkIn()
        let checked = try #require(bench.vault.status().managed)
        #expect(checked.lastChecked > before.lastChecked && checked.lastSynchronized == before.lastSynchronized)
    }

    @Test func rule19_anAnswerThatIsHeldBackGainsNothing() throws {
        bench.authority.state.update { [clock = bench.clock] in
            $0.tamper = { answer in
                clock.pass(4 * day)
                return answer
            }
        }
        try bench.vault.checkIn()
        #expect(try bench.secondsLeft == 6 * day)
    }
}
