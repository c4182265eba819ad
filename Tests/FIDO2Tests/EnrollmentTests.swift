import MortiseCore
import MortiseFIDO2
import Testing

@Suite struct EnrollmentTests {
    @Test func aKeyWithoutAPINIsEnrolledForABareTap() throws {
        let key = try SoftKey()
        let person = Person()
        let (secret, state) = try key.factor.enroll(.init(conversation: person))
        #expect(secret.count == 32)
        #expect(try key.factor.derive(state: state, asking: person).bytes == secret.bytes)
        #expect(key.factor.options(of: state) == ["uv": "off"])
        #expect(person.heard == [Person.touch, Person.touch, Person.touch])
        #expect(try key.stats.touches == 3)
        #expect(try key.enroll().secret != secret.bytes)
    }

    @Test(arguments: ["1", "2"])
    func aKeyWithAPINAsksForItOnceToEnrolAndOnceToDerive(protocols: String) throws {
        let key = try SoftKey.withPIN(["--pin-protocols", protocols])
        let enrolling = Person(typing: SoftKey.pin)
        let deriving = Person(typing: SoftKey.pin)
        let (secret, state) = try key.factor.enroll(.init(conversation: enrolling))
        #expect(try key.factor.derive(state: state, asking: deriving).bytes == secret.bytes)
        #expect(key.factor.options(of: state) == ["uv": "required"])
        #expect(enrolling.heard == [Person.pinPrompt, Person.touch, Person.touch])
        #expect(deriving.heard == [Person.pinPrompt, Person.touch])
    }

    @Test(arguments: [("2", 0), ("1", 1)])
    func aBareTapNeedsThePINOnlyToEnrolAndOnlyOnAnOlderKey(protocols: String, attempts: Int) throws {
        let key = try SoftKey.withPIN(["--pin-protocols", protocols])
        let (secret, state) = try key.enroll(uv: "off")
        #expect(try key.factor.derive(state: state, asking: Person()).bytes == secret)
        #expect(try key.stats.pinAttempts == attempts)
    }

    @Test func aBareTapStaysOneWhenTheKeyGainsAPIN() throws {
        let key = try SoftKey()
        let (secret, state) = try key.enroll()
        try key.control("set-pin 4321", "finger match")
        #expect(try key.factor.derive(state: state, asking: Person()).bytes == secret)
    }

    @Test func editingTheModeDoesNotYieldTheVerifiedSecret() throws {
        let key = try SoftKey.withPIN()
        var (secret, state) = try key.enroll()
        state[1] = 0
        #expect(try key.factor.derive(state: state, asking: Person()).bytes != secret)
    }

    @Test func badOptionsAreRefusedBeforeAnyKeyIsSought() {
        for (options, words) in [(["uv": "preferred"], "preferred"), (["uv": ""], "uv"), (["rk": "on"], "rk")] {
            expectFailure(.badInput, words) {
                try SecurityKey(devices: []).enroll(.init(conversation: Person(), options: options))
            }
        }
    }

    @Test func anUnsuitableKeyIsRefusedWithoutATouch() throws {
        let plain = try SoftKey()
        let old = try SoftKey(["--no-hmac-secret"])
        expectFailure(.unsuitable, "no PIN or fingerprint") { try plain.enroll(uv: "required") }
        expectFailure(.broken, "hmac-secret") { try old.enroll() }
        #expect(try plain.stats.touches + old.stats.touches == 0)
    }

    @Test func alwaysUvIsNamedWhereItForbidsABareTap() throws {
        let key = try SoftKey.withPIN()
        let tap = try key.enroll(uv: "off")
        try key.control("always-uv on")
        expectFailure(.absent, "alwaysUv") { try key.factor.derive(state: tap.state, asking: Person()) }
        expectFailure(.unsuitable, "alwaysUv") { try key.enroll(uv: "off") }
        let (secret, state) = try key.enroll()
        #expect(try key.factor.derive(state: state, asking: Person(typing: SoftKey.pin)).bytes == secret)

        try key.control("always-uv strict")
        for factor in [key.factor, SecurityKey(devices: ["unix:/" + key.path])] {
            expectFailure(.absent, "alwaysUv") { try factor.derive(state: tap.state, asking: Person()) }
        }
        try key.control("always-uv off")
        #expect(try key.factor.derive(state: tap.state, asking: Person()).bytes == tap.secret)
    }

    @Test func aKeyIsNotEnrolledTwice() throws {
        let key = try SoftKey()
        let request = EnrollmentRequest(conversation: Person(), existingStates: [[9, 9], try key.enroll().state])
        expectFailure(.absent, "already enrolled") { try key.factor.enroll(request) }
        #expect(try key.stats.touches == 2)

        // Now the probe does not recognise the key, and only the exclude list stands in the way.
        try key.control("misbehave bad-signature")
        expectFailure(.absent, "already enrolled") { try key.factor.enroll(request) }
        #expect(try key.stats.touches == 3)
    }

    @Test func aBackupKeyIsEnrolledWhileOthersStayPluggedIn() throws {
        let first = try SoftKey()
        let old = try SoftKey(["--no-hmac-secret"])
        let backup = try SoftKey()
        let all = SecurityKey(devices: [first.address, old.address, backup.address, backup.address])
        let (secret, state) = try all.enroll(.init(conversation: Person(), existingStates: [first.enroll().state]))
        #expect(try [first, old, backup].map { try $0.stats.touches } == [2, 0, 2])
        #expect(try backup.factor.derive(state: state, asking: Person()).bytes == secret.bytes)
    }

    @Test func aTouchChoosesAmongSeveralKeys() throws {
        let ignored = try SoftKey.withPIN()
        let pulled = try SoftKey()
        let chosen = try SoftKey.withPIN()
        for key in [ignored, pulled, chosen] { try key.control("touch off") }
        let hands = Background {
            try waitUntil { try chosen.stats.waiting }
            try pulled.control("unplug")
            try chosen.control("touch on")
        }
        let all = SecurityKey(devices: [ignored, pulled, chosen].map(\.address))
        let (_, state) = try all.enroll(.init(conversation: Person(typing: SoftKey.pin)))
        try hands.value()
        try chosen.factor.probe(state: state)
        #expect(try chosen.stats.touches == 3)
        #expect(try ignored.stats.cancels == 1)
        #expect(try ignored.stats.pinAttempts == 0)
    }
}
