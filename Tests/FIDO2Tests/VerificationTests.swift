import MortiseCore
import MortiseFIDO2
import Testing

@Suite struct VerificationTests {
    @Test func aWrongPINCostsOneTryAndTheNextPromptSaysSo() throws {
        let key = try SoftKey.withPIN()
        let (secret, state) = try key.enroll()
        expectFailure(.rejected, "7 PIN tries left") {
            try key.factor.derive(state: state, asking: Person(typing: "000000"))
        }
        #expect(try key.stats.pinRetries == 7)
        let person = Person(typing: SoftKey.pin)
        #expect(try key.factor.derive(state: state, asking: person).bytes == secret)
        #expect(person.heard == ["The security key has 7 PIN tries left.", Person.pinPrompt, Person.touch])
    }

    @Test func threeWrongPINsNeedAReplugAndEightBlockTheKey() throws {
        let key = try SoftKey.withPIN()
        let state = try key.enroll().state
        func attempt(_ pin: String?) throws { _ = try key.factor.derive(state: state, asking: Person(typing: pin)) }
        for _ in 1...2 {
            for _ in 1...2 { expectFailure(.rejected, "wrong") { try attempt("000000") } }
            expectFailure(.rejected, "replug") { try attempt("000000") }
            expectFailure(.blocked, "three wrong PINs") { try attempt(SoftKey.pin) }
            try key.control("unplug", "plug")
        }
        expectFailure(.rejected, "1 PIN try left") { try attempt("000000") }
        expectFailure(.rejected, "for good") { try attempt("000000") }
        expectFailure(.blocked, "for good") { try attempt(nil) }
    }

    @Test func anAnswerThatCannotBeAPINIsNotSent() throws {
        let key = try SoftKey.withPIN()
        let state = try key.enroll().state
        let before = try key.stats.pinAttempts
        let texts = ["", "123", String(repeating: "1", count: 64), SoftKey.pin + "\0x"]
        for answer in texts.map({ Array($0.utf8) }) + [[0x31, 0x32, 0x33, 0xff]] {
            expectFailure(.badInput, answer.isEmpty ? "No PIN" : "4 to 63") {
                try key.factor.derive(state: state, asking: Person(typingBytes: answer))
            }
        }
        #expect(try key.stats.pinAttempts == before)
    }

    @Test func theShortestAndLongestPINsWork() throws {
        let key = try SoftKey.withPIN()
        let (secret, state) = try key.enroll()
        for pin in ["1234", String(repeating: "鍵", count: 21)] {
            try key.control("set-pin \(pin)")
            #expect(try key.factor.derive(state: state, asking: Person(typing: pin)).bytes == secret)
        }
    }

    @Test func anErrorFromThePromptPassesUntouched() throws {
        let key = try SoftKey.withPIN()
        let state = try key.enroll().state
        #expect(throws: Person.nobodyToAsk) { try key.factor.derive(state: state, asking: Person()) }
        #expect(throws: Person.nobodyToAsk) { try key.factor.enroll(.init(conversation: Person())) }
    }

    @Test(arguments: ["1", "2"])
    func aFingerprintStandsInForThePINUntilItIsBlocked(protocols: String) throws {
        let key = try SoftKey.withPIN(["--fingerprint", "--pin-protocols", protocols])
        let (secret, state) = try key.enroll()
        #expect(try key.factor.derive(state: state, asking: Person()).bytes == secret)
        #expect(try key.stats.pinAttempts == 0)
        #expect(try key.stats.touches == 3)

        try key.control("finger wrong")
        for _ in 1...2 {
            expectFailure(.rejected, "fingerprint") { try key.factor.derive(state: state, asking: Person()) }
        }
        #expect(try key.factor.derive(state: state, asking: Person(typing: SoftKey.pin)).bytes == secret)
    }

    @Test func aBlockedFingerprintCostsOnePromptForAWholeEnrolment() throws {
        let key = try SoftKey.withPIN(["--fingerprint"])
        try key.control("finger wrong")
        for _ in 1...2 { expectFailure(.rejected, "fingerprint") { try key.enroll() } }
        #expect(try key.factor.options(of: key.enroll().state) == ["uv": "required"])
    }

    @Test func aBlockedFingerprintWithNoPINBehindItIsBlocked() throws {
        let key = try SoftKey(["--fingerprint"])
        let state = try key.enroll().state
        try key.control("finger wrong")
        for reason in [FactorError.Reason.rejected, .rejected, .blocked] {
            expectFailure(reason, "fingerprint") { try key.factor.derive(state: state, asking: Person()) }
        }
    }
}
