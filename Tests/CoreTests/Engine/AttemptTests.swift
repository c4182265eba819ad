import Testing

@testable import MortiseCore
@testable import MortiseEngine
@testable import MortisePolicy
@testable import MortiseStore

@Suite struct AttemptTests {
    private func attempts(_ misses: Int, on clock: FakeClock) -> Attempts {
        (0..<misses).reduce(into: Attempts()) { attempts, _ in attempts.charge(at: clock.now()) }
    }

    @Test func rule15_aGuessIsOnTheDiskBeforeItIsChecked() throws {
        let bench = try Bench()
        let folder = bench.folder
        let atCheck = Shared<Folder.Contents>([:])
        bench.device.before(next: .bind) { atCheck.value = try folder.contents() }
        try bench.unlock("password", typing: password)
        #expect(try bench.misses("password") == 0)
        try bench.putBack(atCheck.value)
        #expect(try bench.misses("password") == 1)
    }

    @Test func rule15_aGuessThatCannotBeChargedIsNotChecked() throws {
        let bench = try Bench()
        try bench.vault.contents.withStorage { try $0.store.records.database.execute("PRAGMA query_only = ON") }
        expectFailure(.unavailable, "database") { try bench.unlock("password", typing: password) }
        #expect(bench.device.count(.bind) == 0)
    }

    @Test func rule15_nothingIsChargedUntilTheInputIsInHand() throws {
        let bench = try Bench()
        var atPrompt: Int?
        try bench.vault.unlock(asking: Person(password) { atPrompt = try bench.misses("password") })
        #expect(atPrompt == 0)
    }

    @Test func rule15_onlyItsOwnSuccessClearsACounter() throws {
        let bench = try Bench(.withPIN)
        expectFailure(.wrongSecret) { try bench.unlock("pin", typing: "000000") }
        try bench.unlock("password", typing: password)
        try bench.add("key")
        try bench.unlock("key")
        try bench.rotate()
        try bench.setPolicy(.cheap())
        try bench.setPolicy(.cheap(allowPIN))
        #expect(try bench.misses("pin") == 1)
        try bench.unlock("pin", typing: pin)
        #expect(try bench.misses("pin") == 0)
    }

    @Test func rule15_oneCounterServesUnlocksProofsAndLoginsAndSurvivesARestart() throws {
        let bench = try Bench(.sso)
        let alice = Account(name: "alice", uid: 1000)
        _ = try bench.vault.ties.tieEnrollments(to: alice)
        expectFailure(.wrongSecret) { try bench.unlock("passcode", typing: "wrong") }
        expectFailure(.wrongSecret) { try bench.vault.rotate(proof: Proof(asking: Person("wrong"))) }
        expectFailure(.wrongSecret, "5 seconds") {
            _ = try bench.vault.logins.logIn(to: alice, ways: [], asking: Person("wrong"))
        }
        try bench.putBack(bench.folder.contents())
        bench.clock.reboot(upFor: 1)
        expectFailure(.wait, "4 seconds") { try bench.unlock("passcode", typing: passcode) }
    }

    @Test(arguments: zip([0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 50], [0, 0, 0, 5, 30, 60, 300, 900, 3600, 3600, 3600]))
    func rule15_delaysGrowFromTheThirdMiss(misses: Int, seconds: Int) {
        let clock = FakeClock()
        let attempts = attempts(misses, on: clock)
        #expect(attempts.wait(at: clock.now()) == (seconds == 0 ? nil : .seconds(seconds)))
        clock.pass(seconds - 1)
        #expect(attempts.wait(at: clock.now()) == (seconds == 0 ? nil : .seconds(1)))
        clock.pass(1)
        #expect(attempts.wait(at: clock.now()) == nil)
    }

    @Test(arguments: [-86400 * 365, -30, 30, 86400 * 365])
    func rule15_aClockChangeNeitherSkipsNorStretchesADelay(change: Int) {
        let clock = FakeClock()
        let attempts = attempts(5, on: clock)
        clock.pass(20)
        clock.setWallClock(ahead: change)
        #expect(attempts.wait(at: clock.now()) == .seconds(40))
        clock.reboot(upFor: 50)
        #expect(attempts.wait(at: clock.now()) == .seconds(10))
    }

    @Test func rule15_afterARebootOnlyTheNewUptimeCounts() {
        let clock = FakeClock()
        clock.reboot(upFor: 10)
        let attempts = attempts(5, on: clock)
        for (uptime, wait) in [(0, Duration.seconds(60)), (30, .seconds(30)), (59, .seconds(1)), (60, nil)] {
            clock.reboot(upFor: uptime)
            #expect(attempts.wait(at: clock.now()) == wait)
        }
    }

    @Test func rule15_tryingDuringADelayAsksNothingAndDoesNotStretchIt() throws {
        let bench = try Bench()
        let person = Person(password)
        try bench.charge("password", times: 4)
        for left in [30, 20, 10] {
            expectFailure(.wait, "\(left) seconds") { try bench.vault.unlock(asking: person) }
            #expect(try bench.status(of: "password").retryAfter == left)
            bench.clock.pass(10)
        }
        #expect(try person.prompts == [] && bench.misses("password") == 4)
        bench.expectOpens(with: "password", typing: password)
    }

    @Test func rule15_aCancelledPromptCostsNothing() throws {
        let bench = try Bench()
        expectFailure(.cancelled) { try bench.vault.unlock(asking: Person { throw Person.backsOut }) }
        expectFailure(.inputNeeded) { try bench.vault.unlock(asking: Person()) }
        #expect(try bench.misses("password") == 0)
    }

    @Test func rule15_inputThatCannotBeValidCostsNothing() throws {
        let bench = try Bench(.withPIN)
        for bad in ["", "letters", "12345"] { expectFailure(.badInput) { try bench.unlock("pin", typing: bad) } }
        for bad in [[], [0xff], [UInt8](repeating: 0x61, count: 1025)] {
            expectFailure(.badInput) { try bench.vault.unlock(asking: Person(bytes: bad)) }
        }
        #expect(try bench.misses("pin") + bench.misses("password") == 0)
    }

    @Test func rule15_aGuessThatTheFactorItselfRejectsIsCharged() throws {
        let bench = try Bench()
        try bench.add("quiz", typing: "answer")
        bench.quiz[1] = .failing(.rejected)
        expectFailure(.wrongSecret, "9 tries") { try bench.unlock("quiz") }
    }

    @Test func rule15_strongFactorsAreNeverChargedOrDelayed() throws {
        let bench = try Bench()
        try bench.add("key")
        try bench.charge("password", times: 8)
        let before = try bench.header
        let foreign = try Bench(.sso).recoveryKey
        for round in 1...12 {
            bench.key[1] = round.isMultiple(of: 2) ? .unstable : .failing(.rejected)
            expectFailure(.wrongSecret) { try bench.unlock("key") }
            expectFailure(.wrongSecret) { try bench.unlock("recovery", typing: foreign) }
        }
        #expect(try bench.header == before)
        bench.key[1] = .working
        bench.expectOpens(with: "key")
        bench.expectOpens(with: "recovery")
    }

    @Test func rule15_withinAWayStrongFactorsGoFirst() throws {
        let bench = try Bench()
        let person = Person(password)
        try bench.add("key")
        try bench.setPolicy(.cheap(#""unlockWith": ["password+key"]"#))
        bench.key[1] = .absent
        expectFailure(.unavailable, "absent") { try bench.vault.unlock(asking: person) }
        bench.key[1] = .unstable
        expectFailure(.wrongSecret) { try bench.vault.unlock(with: "password+key", asking: person) }
        #expect(person.prompts == [])
    }

    /// Has every guess wait at its prompt until all have got there.
    private func guessTogether(_ guesses: [String], with way: String, at vault: Vault) throws -> [MortiseError.Code?] {
        let waiting = Shared(0)
        return try guesses.map { guess in
            Background {
                let person = Person(guess) {
                    waiting.update { $0 += 1 }
                    try waitUntil { waiting.value == guesses.count }
                }
                return failure { try vault.unlock(with: way, asking: person) }
            }
        }.map { try $0.value() }
    }

    @Test func rule15_concurrentRightGuessesEarnNoDelay() throws {
        let bench = try Bench()
        let codes = try guessTogether(Array(repeating: password, count: 6), with: "password", at: bench.vault)
        #expect(codes == Array(repeating: nil, count: 6))
        #expect(try bench.misses("password") == 0)
    }

    @Test func rule15_aRightGuessThatIsBeingCheckedDelaysNoOther() throws {
        let bench = try Bench()
        try bench.charge("password", times: 2)
        let vault = try bench.vault
        let gate = Gate()
        bench.device.before(next: .bind, gate.hold)
        let first = Background { failure { try vault.unlock(asking: Person(password)) } }
        try gate.waitForArrival()
        // The second reads the header, with the first's charge in it, before the first can clear that.
        bench.device.before(next: .holds, gate.open)
        #expect(failure { try vault.unlock(asking: Person(password)) } == nil)
        #expect(try first.value() == nil)
    }

    @Test func rule15_concurrentWrongGuessesGainNoTry() throws {
        let bench = try Bench()
        let codes = try guessTogether((1...12).map { "guess \($0)" }, with: "password", at: bench.vault)
        #expect(codes.count { $0 == .wrongSecret } == 3 && codes.count { $0 == .wait } == 9)
        #expect(try bench.device.count(.bind) == 3 && bench.misses("password") == 3)
    }

    @Test func rule15_concurrentWrongGuessesDoNotOutliveAPIN() throws {
        let bench = try Bench(.withPIN)
        try bench.setPolicy(.cheap(allowPIN, #""pinTries": 2"#))
        let codes = try guessTogether((1...8).map { "00000\($0)" }, with: "pin", at: bench.vault)
        #expect(codes.count { $0 == .wrongSecret } == 2 && codes.count { $0 == .unavailable } == 6)
        #expect(bench.device.count(.bind) == 2)
    }
}
