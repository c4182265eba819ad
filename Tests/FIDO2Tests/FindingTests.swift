import MortiseCore
import MortiseFIDO2
import Testing

@Suite struct FindingTests {
    @Test func probingTroublesNobody() throws {
        let key = try SoftKey.withPIN()
        let state = try key.enroll().state
        let before = try key.stats
        try key.factor.probe(state: state)
        #expect(try key.stats.touches == before.touches)
        #expect(try key.stats.pinAttempts == before.pinAttempts)
    }

    @Test func anUnpluggedKeyIsAbsentUntilItReturns() throws {
        let key = try SoftKey()
        let (secret, state) = try key.enroll()
        try key.control("unplug")
        expectFailure(.absent, "No security key") { try key.factor.probe(state: state) }
        expectFailure(.absent, "No security key") { try key.factor.derive(state: state, asking: Person()) }
        expectFailure(.absent, "No security key") { try key.enroll() }
        try key.control("plug")
        #expect(try key.factor.derive(state: state, asking: Person()).bytes == secret)
    }

    @Test func aResetKeyMayBeAnotherOfItsModelAndIsNeverInvalidated() throws {
        let key = try SoftKey.withPIN()
        let state = try key.enroll().state
        try key.control("reset", "set-pin \(SoftKey.pin)")
        let person = Person(typing: SoftKey.pin)
        expectFailure(.absent, "was reset, or is another") { try key.factor.probe(state: state) }
        expectFailure(.absent, "was reset, or is another") { try key.factor.derive(state: state, asking: person) }
        try key.control("misbehave any-credential")
        expectFailure(.broken, "reset") { try key.factor.derive(state: state, asking: person) }
        #expect(person.heard.isEmpty)
        _ = try key.factor.enroll(.init(conversation: person, existingStates: [state]))
    }

    @Test func aKeyOfAnotherModelIsNotTakenForOneThatWasReset() throws {
        let state = try SoftKey().enroll().state
        let other = try SoftKey(["--model", "other"])
        let old = try SoftKey(["--no-hmac-secret"])
        expectFailure(.absent, "Another security key") { try other.factor.probe(state: state) }
        expectFailure(.absent, "lacks hmac-secret") { try old.factor.probe(state: state) }
    }

    @Test func theSignatureCounterMayGoBackwardsAndANewFingerprintChangesNothing() throws {
        let key = try SoftKey.withPIN()
        let (secret, state) = try key.enroll()
        try key.control("counter backwards", "finger match")
        for _ in 1...2 { #expect(try key.factor.derive(state: state, asking: Person()).bytes == secret) }
    }

    @Test func aPINGoesOnlyToTheKeyThatHoldsTheCredential() throws {
        let other = try SoftKey.withPIN()
        let key = try SoftKey.withPIN()
        let (secret, state) = try key.enroll()
        let all = SecurityKey(devices: [other.address + ".missing", other.address, key.address])
        #expect(try all.derive(state: state, asking: Person(typing: SoftKey.pin)).bytes == secret)
        #expect(try other.stats.pinAttempts + other.stats.touches == 0)
    }

    @Test func aKeyThatCannotSignForTheCredentialIsAskedNothingMore() throws {
        let key = try SoftKey.withPIN()
        let state = try key.enroll().state
        try key.control("misbehave bad-signature")
        let person = Person(typing: SoftKey.pin)
        expectFailure(.broken, "signature") { try key.factor.derive(state: state, asking: person) }
        #expect(person.heard.isEmpty)
    }

    @Test(arguments: ["off", "required"])
    func aLyingKeyIsBroken(uv: String) throws {
        let key = try SoftKey.withPIN()
        let state = try key.enroll(uv: uv).state
        let lies = [
            "empty-secret": "secret", "long-secret": "secret", "wrong-uv": "mode", "no-touch": "touched",
            "bad-signature": "signature",
        ]
        for (lie, words) in lies {
            try key.control("misbehave none")
            let person = Person(typing: SoftKey.pin)
            // It starts to lie only once it has passed the probe.
            person.reaction = { _ in try key.control("misbehave \(lie)") }
            expectFailure(.broken, words) { try key.factor.derive(state: state, asking: person) }
            expectFailure(.broken, words) { try key.enroll(uv: uv) }
        }
    }

    @Test func theStateHasItsDocumentedLayoutAndAnyOtherIsBroken() throws {
        let key = try SoftKey()
        let state = try key.enroll().state
        #expect(state[0...1] == [2, 0] && state[98...99] == [0, 64])
        let mark = Array(key.address.utf8)
        #expect(Array(state[164...]) == [2] + Array("Mortise SoftKey.".utf8) + [UInt8(mark.count)] + mark)

        func changing(_ index: Int, to byte: UInt8) -> [UInt8] { state[..<index] + [byte] + state[(index + 1)...] }
        let head = Array(state[..<98])
        let overlong = [UInt8](repeating: 1, count: 1024)
        var damaged = state.indices.map { Array(state[..<$0]) }
        damaged += [state + [0], head + [0, 0], head + [4, 0] + overlong]
        damaged += [
            changing(0, to: 3), changing(0, to: 1), changing(0, to: 0), changing(164, to: 16), changing(1, to: 2),
            changing(40, to: ~state[40]), changing(98, to: 255),
        ]
        for bad in damaged {
            expectFailure(.broken, "enrolment") { try key.factor.derive(state: bad, asking: Person()) }
            expectFailure(.broken, "enrolment") { try key.factor.probe(state: bad) }
            #expect(key.factor.options(of: bad).isEmpty)
        }
    }
}
