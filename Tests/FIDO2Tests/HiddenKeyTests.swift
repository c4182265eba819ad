import MortiseCore
import MortiseFIDO2
import Testing

/// Keys that will not sign silently, because of credProtect 3 or a strict alwaysUv.
@Suite struct HiddenKeyTests {
    enum Cause: CaseIterable { case credProtect, alwaysUV, alwaysUVLater }

    private func ring(hiddenBy cause: Cause) throws -> Ring {
        let key = try SoftKey.withPIN(cause == .credProtect ? ["--cred-protect"] : [])
        if cause == .alwaysUV { try key.control("always-uv strict") }
        let ring = try Ring(key)
        if cause == .alwaysUVLater { try key.control("always-uv strict") }
        return ring
    }

    @Test(arguments: Cause.allCases)
    func aTouchChoosesTheKeyBeforeItsPINIsAskedFor(cause: Cause) throws {
        let ring = try ring(hiddenBy: cause)
        let twin = try SoftKey.withPIN()
        let person = Person(typing: SoftKey.pin)
        try twin.control("always-uv strict", "touch off")
        try ring.keys[0].control("touch off")
        let hands = Background {
            try waitUntil { try twin.stats.waiting && ring.keys[0].stats.waiting }
            try ring.keys[0].control("touch on")
        }
        try ring.unlock(person, besides: [twin])
        try hands.value()
        #expect(person.heard.dropFirst() == [Person.touch, Person.pinPrompt, Person.touch])
        #expect(try twin.stats.pinAttempts == 0)
    }

    @Test(arguments: Cause.allCases)
    func unaskedOnlyAKeyWithTheEnrolledMarkBlinks(cause: Cause) throws {
        let ring = try ring(hiddenBy: cause)
        let twin = try SoftKey.withPIN()
        try twin.control("always-uv strict")
        try ring.unlock(Person(typing: SoftKey.pin), isNeeded: false, besides: [twin])

        try ring.keys[0].control("unplug")
        let person = Person(typing: SoftKey.pin, isInteractive: true)
        expectFailure(.absent, "not offered") { try ring.unlock(person, isNeeded: false, besides: [twin]) }
        #expect(person.heard.isEmpty)
        #expect(try twin.stats.blinks + twin.stats.pinAttempts == 0)
    }

    @Test func withoutItsMarkItStillWorksByName() throws {
        let ring = try ring(hiddenBy: .credProtect)
        let elsewhere = SecurityKey(devices: ["unix:/" + ring.keys[0].path])
        expectFailure(.absent, "not offered") { try elsewhere.probe(state: ring.states[0]) }
        let secret = try elsewhere.derive(state: ring.states[0], asking: Person(typing: SoftKey.pin))
        #expect(secret.bytes == ring.secrets[0])
    }

    @Test func aKeyOfAnotherModelNeverBlinksAndAnUntouchedTwinGetsNoPIN() throws {
        let ring = try ring(hiddenBy: .credProtect)
        let other = try SoftKey.withPIN(["--model", "other"])
        let twin = try SoftKey.withPIN(["--touch-timeout", "0.1"])
        try ring.keys[0].control("unplug")
        try twin.control("touch off")
        let person = Person(typing: SoftKey.pin)
        expectFailure(.absent, "not touched") { try ring.unlock(person, besides: [other, twin]) }
        #expect(!person.heard.contains(Person.pinPrompt))
        #expect(try other.stats.blinks + twin.stats.pinAttempts == 0)
    }

    @Test func eitherOfTwoSuchKeysFindsItsOwnEnrolmentInTheOthersPlace() throws {
        let ring = try Ring(SoftKey.withPIN(["--cred-protect"]), SoftKey.withPIN(["--cred-protect"]))
        let request = UnlockRequest(
            enrollments: ring.states.map { ("key", $0) }, isNeeded: true, conversation: Person(typing: SoftKey.pin))
        let answer = try SecurityKey(devices: ["unix:/" + ring.keys[1].path]).prepare(request)?()
        #expect(answer?.index == 1 && answer?.secret.bytes == ring.secrets[1])
    }

    @Test func itIsNeitherEnrolledTwiceNorForABareTap() throws {
        let ring = try ring(hiddenBy: .credProtect)
        expectFailure(.unsuitable, "credProtect") { try ring.keys[0].enroll(uv: "off") }
        let request = EnrollmentRequest(conversation: Person(typing: SoftKey.pin), existingStates: ring.states)
        expectFailure(.absent, "already enrolled") { try ring.keys[0].factor.enroll(request) }
    }

    @Test func afterAResetItSaysSo() throws {
        let ring = try ring(hiddenBy: .credProtect)
        try ring.keys[0].control("reset")
        expectFailure(.absent, "reset") { try ring.unlock(Person()) }
        try ring.keys[0].control("set-pin \(SoftKey.pin)")
        expectFailure(.absent, "reset") { try ring.unlock(Person(typing: SoftKey.pin)) }
    }
}
