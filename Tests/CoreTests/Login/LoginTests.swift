import Testing

@testable import MortiseCore
@testable import MortiseEngine
@testable import MortiseLogin
@testable import MortisePolicy
@testable import MortiseStore

@Suite struct LoginTests {
    private let alice = Account(name: "alice", uid: 1000)
    private let bench: Bench

    init() throws { bench = try Bench(.withPIN) }

    @discardableResult
    private func tie(_ account: Account?) throws -> [Kind] {
        try bench.vault.ties.tieEnrollments(to: account).map(\.kind)
    }

    @discardableResult
    private func logIn(_ person: Person, to account: Account? = nil, ways: [String] = [], recovery: Bool = false)
        throws -> PendingUnlock
    {
        try bench.vault.logins.logIn(to: account ?? alice, ways: ways, allowingRecovery: recovery, asking: person)
    }

    @Test func rule22_anEnrolmentVouchesOnlyWhileItIsTied() throws {
        let person = Person(pin, pin)
        expectFailure(.refused, "tied") { try logIn(person) }
        #expect(try tie(alice) == ["pin"])
        try logIn(person)
        #expect(try tie(nil) == [])
        expectFailure(.refused, "tied") { try logIn(person, ways: ["pin"]) }
        #expect(person.prompts == ["PIN"])
    }

    @Test(arguments: [Account(name: "alice", uid: 1001), Account(name: "bob", uid: 1000)])
    func rule22_bothTheNameAndTheUIDMustMatch(other: Account) throws {
        try tie(alice)
        expectFailure(.refused, "tied") { try logIn(Person(pin), to: other) }
    }

    @Test func rule22_aLaterEnrolmentIsNotTied() throws {
        try bench.add("key")
        try tie(alice)
        try bench.add("key", label: "later")
        try bench.add("pin", typing: "246802")
        bench.key[1] = .absent
        for ways in [[], ["later"], ["key"], ["pin"]] {
            expectFailure(.refused, "tied") { try logIn(Person("246802"), ways: ways) }
        }
    }

    @Test func rule22_aPINThatIsReplacedDuringTheLoginsPromptDoesNotVouch() throws {
        try tie(alice)
        expectFailure(.refused, "tied") { try logIn(Person("246802") { try bench.add("pin", typing: "246802") }) }
    }

    @Test func rule22_stretchingHarderDoesNotBringBackATieThatWasTakenAwayMeanwhile() throws {
        try tie(alice)
        try bench.setPolicy(Policy(json: #"{"allowSoftwarePIN": true, "kdf": {"memoryMiB": 64, "passes": 4}}"#.utf8))
        bench.device.before(next: .enroll) { [vault = try bench.vault] in _ = try vault.ties.tieEnrollments(to: nil) }
        try bench.unlock("pin", typing: pin)
        #expect(try bench.enrollment("pin").kdfParameters?.passes == 4)
        expectFailure(.refused, "tied") { try logIn(Person(pin)) }
    }

    @Test func rule22_aLabelDoesNotPassForAWayThatRootNamed() throws {
        for label in ["key+pin", "key"] {
            try bench.add("pin", label: label, typing: pin)
            try tie(alice)
            expectFailure(.refused, "tied") { try logIn(Person(pin), ways: [label]) }
        }
    }

    @Test func rule20_anOlderCopyDoesNotFollowALoginWhereNobodyWouldBeWarned() throws {
        let older = try bench.folder.contents()
        try bench.rotate()
        try bench.putBack(older)
        expectFailure(.refused, "older copy") { try bench.vault.logins.follow(loginPassword: Secret(password)) }
        #expect(try bench.header.isOlderCopy)
    }

    @Test func rule22_aTieThatIsTakenAwayDuringThePromptDoesNotVouch() throws {
        try tie(alice)
        expectFailure(.refused, "tied") { try logIn(Person(pin) { try tie(nil) }) }
    }

    @Test func rule22_neitherThePasswordNorTheRecoveryKeyVouches() throws {
        try bench.add("key")
        try bench.setPolicy(.cheap(#""unlockWith": ["*", "key+password"]"#))
        try tie(alice)
        let person = Person(password)
        expectFailure(.refused, "tied") { try logIn(person, ways: ["password", "recovery"]) }
        #expect(person.prompts == [])
    }

    @Test func rule22_thePasswordLogsInOnlyBesideATiedFactor() throws {
        try bench.add("key")
        try bench.setPolicy(.cheap(#""unlockWith": ["key+password"]"#))
        expectFailure(.refused, "tied") { try logIn(Person(password)) }
        try tie(alice)
        try logIn(Person(password)).confirm()
        #expect(try bench.state == .unlocked)
    }

    @Test func aLoginPasswordThatIsNotTheVaultsGetsASecondPromptAndEarnsNoDelay() throws {
        try bench.add("key")
        try bench.setPolicy(.cheap(#""unlockWith": ["key+password"]"#))
        try tie(alice)
        for _ in 0..<4 { expectFailure(.inputNeeded) { try logIn(Person("the account's own")) } }
        #expect(try bench.misses("password") == 1)
        try logIn(Person("the account's own", password))
    }

    @Test func theRecoveryKeyStandsInOnlyWhereItIsAllowedAndTiedAndNotAfterATypo() throws {
        try tie(alice)
        expectFailure(.badInput) { try logIn(Person("", bench.recoveryKey)) }
        expectFailure(.wrongSecret) { try logIn(Person("000000", bench.recoveryKey), recovery: true) }
        try logIn(Person("", bench.recoveryKey), recovery: true)

        let person = Person()
        try bench.vault.addFactor("recovery", proof: Proof(asking: Person(password)), asking: person)
        expectFailure(.badInput) { try logIn(Person("", person.given[0]), recovery: true) }
    }

    @Test func rule22_aTieOutlastsRotationRestartAndHarderStretching() throws {
        try tie(alice)
        try bench.rotate()
        try bench.setPolicy(Policy(json: #"{\#(allowPIN), "kdf": {"passes": 4}}"#.utf8))
        try logIn(Person(pin))
        bench.stop()
        #expect(try bench.enrollment("pin").kdfParameters?.passes == 4 && bench.enrollment("pin").tie == alice)
    }

    @Test func rule4_aLoginSucceedsOnlyByUnwrappingTheKey() throws {
        try bench.add("key")
        try tie(alice)
        bench.key[1] = .unstable
        expectFailure(.wrongSecret) { try logIn(Person("000000")) }
    }

    @Test func rule34_aLoginUnlocksOnlyOnceItIsConfirmed() throws {
        try bench.add("key")
        try tie(alice)
        let pending = try logIn(Person())
        #expect(try bench.state == .locked)
        try pending.confirm()
        #expect(try bench.state == .unlocked)
    }

    @Test func rule6_aLockOrARotationBeatsALoginThatIsNotYetConfirmed() throws {
        try bench.add("key")
        try tie(alice)
        for overtake in [{ try bench.vault.lock() }, { try bench.rotate() }] {
            let pending = try logIn(Person())
            try overtake()
            #expect(failure { try pending.confirm() } != nil)
            #expect(try bench.state == .locked)
        }
    }

    @Test func oneMissPausesFollowingUntilThePasswordNextSucceeds() throws {
        expectFailure(.wrongSecret) { try bench.vault.logins.follow(loginPassword: Secret("another password")) }
        bench.stop()
        expectFailure(.refused, "no longer") { try bench.vault.logins.follow(loginPassword: Secret(password)) }
        #expect(try bench.misses("password") == 1 && bench.vault.status().isFollowingPaused)
        try bench.unlock("password", typing: password)
        try bench.vault.lock()
        try bench.vault.logins.follow(loginPassword: Secret(password))
        #expect(try bench.state == .unlocked && !bench.vault.status().isFollowingPaused)
    }

    @Test func aDriftIsToldOnceUntilThePasswordsAgreeAgain() throws {
        #expect(try bench.vault.passwords.takeUntoldDrift() == nil)
        for expected in [PasswordDrift.missed, nil] {
            expectFailure(.wrongSecret) { try bench.vault.logins.follow(loginPassword: Secret("another password")) }
            #expect(try bench.vault.passwords.takeUntoldDrift() == expected)
            bench.stop()
            #expect(try bench.vault.passwords.takeUntoldDrift() == nil)
            try bench.unlock("password", typing: password)
        }
        try bench.vault.logins.follow(loginPassword: Secret(password))
        expectFailure(.wrongSecret) { try bench.vault.logins.follow(loginPassword: Secret("another password")) }
        #expect(try bench.vault.passwords.takeUntoldDrift() == .missed)
    }

    @Test func aResetPausesNothingAndIsNoPartOfTheAnchor() throws {
        let anchor = try bench.header.anchor
        try bench.vault.passwords.notePasswordReset()
        #expect(try bench.vault.passwords.takeUntoldDrift() == .reset && !bench.vault.status().isFollowingPaused)
        #expect(try bench.header.anchor == anchor)
    }

    @Test func rule11_carryingAPasswordRotatesKeepsTheTiesAndUnlocksNothing() throws {
        try tie(alice)
        let generation = try bench.header.generation
        try bench.vault.passwords.carryPassword(from: Secret(password), to: Secret("another password"))
        #expect(try bench.state == .locked && bench.header.generation != generation)
        #expect(try bench.enrollment("pin").tie == alice)
        try bench.unlock("password", typing: "another password")
    }

    @Test func anAccountThatCatchesUpWithTheVaultLeavesNoMissBehind() throws {
        try bench.vault.passwords.carryPassword(from: Secret("the account's own"), to: Secret(password))
        #expect(try bench.misses("password") == 0 && bench.header.following == [])
    }

    @Test func rule20_anOlderCopyTakesNoNewPasswordWhereNobodyWouldBeWarned() throws {
        let older = try bench.folder.contents()
        try bench.rotate()
        try bench.putBack(older)
        expectFailure(.refused, "older copy") {
            try bench.vault.passwords.carryPassword(from: Secret(password), to: Secret("another password"))
        }
    }

    @Test func aLoginWhosePasswordIsBeingCheckedPausesNoOther() throws {
        let vault = try bench.vault
        let gate = Gate()
        bench.device.before(next: .bind, gate.hold)
        let first = Background { failure { try vault.logins.follow(loginPassword: Secret(password)) } }
        try gate.waitForArrival()
        bench.device.before(next: .holds, gate.open)
        #expect(failure { try vault.logins.follow(loginPassword: Secret(password)) } == nil)
        #expect(try first.value() == nil)
    }
}
