import MortiseCore
import MortiseFIDO2
import Testing

/// Several keys that are enrolled in one vault, and labelled "key 0", "key 1" and so on.
struct Ring: Sendable {
    let keys: [SoftKey]
    let secrets: [[UInt8]]
    let states: [[UInt8]]

    init(_ keys: SoftKey...) throws {
        let enrolments = try keys.map { try $0.enroll() }
        self.keys = keys
        secrets = enrolments.map(\.secret)
        states = enrolments.map(\.state)
    }

    /// Unlocks, checks the secret, and returns which key gave it. `others` are plugged in too.
    @discardableResult
    func unlock(_ person: Person, isNeeded: Bool = true, besides others: [SoftKey] = []) throws -> Int {
        let enrollments = states.enumerated().map { ("key \($0)", $1) }
        let request = UnlockRequest(enrollments: enrollments, isNeeded: isNeeded, conversation: person)
        let prepared = try SecurityKey(devices: (others + keys).map(\.address)).prepare(request)
        guard let (index, secret) = try prepared?() else { throw Person.nobodyToAsk }
        #expect(secret.bytes == secrets[index])
        return index
    }

    /// How much a count of each key's grows during `body`.
    func growth(of count: KeyPath<SoftKey.Stats, Int>, during body: () throws -> Void) throws -> [Int] {
        let before = try keys.map { try $0.stats[keyPath: count] }
        try body()
        return try zip(keys, before).map { try $0.stats[keyPath: count] - $1 }
    }

    /// Once every key blinks, does this to them in turn.
    func whenAllBlink(_ deeds: (key: Int, command: String)...) throws -> Background<Void> {
        for key in keys { try key.control("touch off") }
        return Background {
            try waitUntil { try keys.allSatisfy { try $0.stats.waiting } }
            for deed in deeds { try keys[deed.key].control(deed.command) }
        }
    }
}

@Suite struct ChoosingTests {
    @Test(arguments: [0, 1, 2])
    func oneTouchOfAnyEnrolledKeyUnlocksAndTheOthersStopBlinking(chosen: Int) throws {
        let ring = try Ring(SoftKey(), SoftKey.withPIN(["--fingerprint"]), SoftKey())
        let stranger = try SoftKey.withPIN()
        let person = Person()
        let hands = try ring.whenAllBlink((chosen, "touch on"))
        let touches = try ring.growth(of: \.touches) { () throws in
            #expect(try ring.unlock(person, besides: [stranger]) == chosen)
        }
        try hands.value()
        #expect(touches == (0...2).map { $0 == chosen ? 1 : 0 })
        #expect(person.heard == [Person.touch])
        #expect(try stranger.stats.blinks == 0)
        for (index, key) in ring.keys.enumerated() where index != chosen {
            try waitUntil { try key.stats.cancels == 1 && !key.stats.waiting }
        }
    }

    @Test func aKeyThatIsPulledOutOrBrokenLeavesTheOthersBlinking() throws {
        for deeds in [[(0, "unplug")], [(0, "misbehave empty-secret"), (0, "touch on")]] {
            let ring = try Ring(SoftKey(), SoftKey())
            let person = Person()
            let hands = try ring.whenAllBlink(deeds[0], deeds[deeds.count - 1])
            person.reaction = { if $0.hasSuffix("Touch another.") { try ring.keys[1].control("touch on") } }
            #expect(try ring.unlock(person) == 1)
            try hands.value()
        }
    }

    @Test func aWrongFingerEndsTheWaitOnEveryKey() throws {
        let ring = try Ring(SoftKey(), SoftKey(["--fingerprint"]))
        let hands = try ring.whenAllBlink((1, "finger wrong"), (1, "touch on"))
        expectFailure(.rejected, "2 fingerprint tries left") { try ring.unlock(Person()) }
        try hands.value()
        try waitUntil { try !ring.keys[0].stats.waiting }
    }

    @Test(arguments: [0, 1])
    func aKeyWithABlockedFingerprintWinsOnlyIfItIsTouched(chosen: Int) throws {
        let ring = try Ring(SoftKey.withPIN(["--fingerprint"]), SoftKey())
        try ring.keys[0].control("block-finger")
        let hands = try ring.whenAllBlink((chosen, "touch on"))
        let person = Person(typing: SoftKey.pin)
        #expect(try ring.unlock(person) == chosen)
        try hands.value()
        #expect(person.heard.contains("Security key PIN (key 0)") == (chosen == 0))
    }

    @Test(arguments: [0, 1])
    func besideABareTapAKeyGetsItsPINOnlyOnceItIsTouched(chosen: Int) throws {
        let ring = try Ring(SoftKey.withPIN(), SoftKey())
        let hands = try ring.whenAllBlink((chosen, "touch on"))
        let attempts = try ring.growth(of: \.pinAttempts) { () throws in
            #expect(try ring.unlock(Person(typing: SoftKey.pin)) == chosen)
        }
        try hands.value()
        #expect(attempts == [chosen == 0 ? 1 : 0, 0])
    }

    @Test func ofSeveralKeysWithPINsThePromptNamesOneAndEnterSkipsIt() throws {
        let ring = try Ring(SoftKey.withPIN(), SoftKey.withPIN())
        try ring.keys[1].control("set-pin other")
        let first = Person(typing: SoftKey.pin)
        let second = Person(typing: "", "other")
        #expect(try ring.growth(of: \.blinks) { try ring.unlock(first) } == [1, 0])
        #expect(first.heard == ["Security key PIN (key 0)", Person.touch])
        #expect(try ring.growth(of: \.pinAttempts) { try ring.unlock(second) } == [0, 1])
        #expect(second.heard == ["Security key PIN (key 0)", "Security key PIN (key 1)", Person.touch])

        let attempts = try ring.growth(of: \.pinAttempts) {
            expectFailure(.rejected, "wrong") { try ring.unlock(Person(typing: "wrong", "other")) }
            expectFailure(.badInput, "No PIN") { try ring.unlock(Person(typing: "", "")) }
        }
        #expect(attempts == [1, 0])
    }

    @Test func aBlockedKeyOrADamagedEnrolmentBlocksNoOther() throws {
        let ring = try Ring(SoftKey.withPIN(), SoftKey.withPIN())
        try ring.keys[0].control("pin-tries 0")
        #expect(try ring.unlock(Person(typing: SoftKey.pin)) == 1)

        let request = UnlockRequest(
            enrollments: [("bad", [2, 9]), ("good", ring.states[1])], isNeeded: true,
            conversation: Person(typing: SoftKey.pin))
        #expect(try ring.keys[1].factor.prepare(request)?().index == 1)
    }

    @Test func aSpareThatIsPluggedInWhileAnotherKeyBlinksJoinsIn() throws {
        let ring = try Ring(SoftKey(), SoftKey())
        let person = Person()
        try ring.keys[0].control("touch off")
        try ring.keys[1].control("unplug")
        person.reaction = { _ in try ring.keys[1].control("plug") }
        #expect(try ring.unlock(person, isNeeded: false) == 1)
        #expect(person.heard == [Person.touch])
    }

    @Test func aTapTakesFourRequests() throws {
        let ring = try Ring(SoftKey())
        // getInfo, the silent proof, key agreement, and the secret.
        #expect(try ring.growth(of: \.requests) { try ring.unlock(Person(), isNeeded: false) } == [4])
    }
}
