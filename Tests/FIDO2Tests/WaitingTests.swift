import MortiseCore
import MortiseFIDO2
import Testing

@Suite struct WaitingTests {
    @Test(arguments: ["27", "2f", "3a"])
    func anUntouchedKeyIsAbsent(status: String) throws {
        let key = try SoftKey(["--touch-timeout", "0.2"])
        let state = try key.enroll().state
        try key.control("touch off", "no-touch \(status)")
        expectFailure(.absent, "not touched") { try key.factor.derive(state: state, asking: Person()) }
    }

    @Test func aPersonWhoNeedsAKeyIsGivenTimeToPlugItIn() throws {
        let key = try SoftKey()
        let stranger = try SoftKey()
        let enrolling = Person(isInteractive: true)
        let deriving = Person(isInteractive: true)
        for person in [enrolling, deriving] { person.reaction = { _ in try key.control("plug") } }
        try key.control("unplug")
        let (secret, state) = try key.factor.enroll(.init(conversation: enrolling))
        #expect(enrolling.heard.first == "No security key is plugged in. Plug in the new key now.")

        try key.control("unplug")
        let both = SecurityKey(devices: [stranger.address, key.address])
        #expect(try both.derive(state: state, asking: deriving).bytes == secret.bytes)
        #expect(deriving.heard.first?.hasSuffix("Plug in the enrolled key now.") == true && deriving.heard.count == 2)
        // getInfo and one proof: a key that has answered is not asked again at each look.
        #expect(try stranger.stats.requests == 2)
    }

    @Test func aKeyThatIsOnlyOfferedIsNotWaitedForAndAWaitCanBeCancelled() throws {
        let ring = try Ring(SoftKey())
        let person = Person(isInteractive: true)
        try ring.keys[0].control("unplug")
        expectFailure(.absent, "No security key") { try ring.unlock(person, isNeeded: false) }
        #expect(person.heard.isEmpty)
        person.cancels = { [unowned person] in !person.heard.isEmpty }
        expectFailure(.cancelled, "cancelled") { try ring.unlock(person) }
    }

    @Test func aPINNeverReachesAKeyThatWasPluggedInDuringThePrompt() throws {
        let key = try SoftKey.withPIN()
        let person = Person(typing: SoftKey.pin)
        let state = try key.enroll().state
        let before = try key.stats.pinAttempts
        person.reaction = { _ in try key.control("unplug", "reset", "set-pin other", "plug") }
        expectFailure(.absent, "unplugged") { try key.factor.derive(state: state, asking: person) }
        #expect(try key.stats.pinAttempts == before)
    }

    @Test func aHungKeySaysSoAndWorksAfterAReplug() throws {
        let ring = try Ring(SoftKey())
        try ring.keys[0].control("hang")
        expectFailure(.absent, "does not answer") { try ring.unlock(Person(isInteractive: true)) }
        try ring.keys[0].control("unplug", "plug")
        try ring.unlock(Person())
    }

    @Test func aKeyThatIsPulledOutMeanwhileIsAbsent() throws {
        let key = try SoftKey.withPIN()
        let state = try key.enroll().state
        let person = Person(typing: SoftKey.pin)
        person.reaction = { _ in try key.control("unplug") }
        expectFailure(.absent, "unplugged") { try key.factor.derive(state: state, asking: person) }

        try key.control("plug", "touch off")
        let unlock = Background { try key.factor.derive(state: state, asking: Person(typing: SoftKey.pin)) }
        try waitUntil { try key.stats.waiting }
        try key.control("unplug")
        expectFailure(.absent, "unplugged") { try unlock.value() }
    }

    @Test(arguments: [1, 2])
    func cancellingEndsTheWaitHereAndOnEveryKey(count: Int) throws {
        let keys = try (0..<count).map { _ in try SoftKey() }
        for key in keys { try key.control("touch off") }
        let person = Person()
        var cancelledAt: ContinuousClock.Instant?
        person.cancels = {
            if cancelledAt == nil, keys.allSatisfy({ (try? $0.stats.waiting) == true }) { cancelledAt = .now }
            return cancelledAt != nil
        }
        let factor = SecurityKey(devices: keys.map(\.address))
        expectFailure(.cancelled, "cancelled") { try factor.enroll(.init(conversation: person)) }
        #expect(try ContinuousClock.now - #require(cancelledAt) < .seconds(1))
        for key in keys { try waitUntil { try key.stats.cancels == 1 && !key.stats.waiting } }
    }

    @Test func noPINIsSentAfterACancellation() throws {
        let key = try SoftKey.withPIN()
        let person = Person(typing: SoftKey.pin)
        person.cancels = { [unowned person] in person.heard.contains(Person.pinPrompt) }
        expectFailure(.cancelled, "cancelled") { try key.factor.enroll(.init(conversation: person)) }
        #expect(try key.stats.pinAttempts == 0)
    }

    @Test func aKeyThatAwaitsATouchIsBusyForOthersAndStillAnswersTheFirst() throws {
        let key = try SoftKey()
        let (secret, state) = try key.enroll()
        try key.control("touch off")
        let unlock = Background { try key.factor.derive(state: state, asking: Person()) }
        try waitUntil { try key.stats.waiting }
        expectFailure(.absent, "busy") { try key.factor.probe(state: state) }
        // Under another name, as for another process, it is the key itself that says so.
        expectFailure(.absent, "busy") { try SecurityKey(devices: ["unix:/" + key.path]).probe(state: state) }
        try key.control("touch on")
        #expect(try unlock.value().bytes == secret)
    }

    @Test func aPINPromptHoldsUpNobodyElse() throws {
        let key = try SoftKey.withPIN()
        let (secret, state) = try key.enroll()
        let person = Person(typing: SoftKey.pin)
        person.reaction = { _ in _ = try key.factor.derive(state: state, asking: Person(typing: SoftKey.pin)) }
        #expect(try key.factor.derive(state: state, asking: person).bytes == secret)
    }

    @Test func aCrowdSharesOneKey() throws {
        let key = try SoftKey.withPIN()
        let (secret, state) = try key.enroll()
        let unlocks = (1...100).map { _ in
            Background { try key.factor.derive(state: state, asking: Person(typing: SoftKey.pin)) }
        }
        for unlock in unlocks { #expect(try unlock.value().bytes == secret) }
    }
}
