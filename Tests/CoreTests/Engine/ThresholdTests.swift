import Testing

@testable import MortiseCore
@testable import MortiseEngine
@testable import MortisePolicy

@Suite struct ThresholdTests {
    private let bench: Bench
    private let keys: [String]

    init() throws {
        bench = try Bench()
        keys = try bench.addKeys(3)
    }

    @Test(arguments: [#""key+key""#, #"{"any": 2, "of": ["key", "key", "key"]}"#])
    func rule39_everyPairOpensAndNoKeyDoesAlone(entry: String) throws {
        try bench.setWays(#""*""#, entry)
        #expect(try bench.vault.status().ways == ["password", "recovery", "key+key"])
        for pair in keys.combinations(of: 2) { bench.expectOpens(with: pair.joined(separator: "+")) }
        for key in keys {
            expectFailure(.refused) { try bench.unlock(key) }
            expectFailure(.badInput, "twice") { try bench.unlock("\(key)+\(key)") }
        }
    }

    @Test func rule39_noOneKeysSharesMakeUpTheAccountKey() throws {
        try bench.setWays(#""password""#, #""key+key""#)
        try bench.open()
        let header = try bench.header
        for (number, id) in zip(UInt8(1)..., keys) {
            let enrollment = try #require(header[id: id])
            let pair = enrollment.keyPair(fromStrong: bench.key.secret(number))
            let shares = Array(
                try #require(try Wrapper.open(enrollment, with: pair, in: header.generation)).shares.values)
            #expect(shares.count == 2)
            for some in shares.map({ [$0] }) + [shares] {
                #expect(try !Shares.combine(some).matches(bench.keys.account.secret))
            }
        }
    }

    @Test func eachOfTwoKeysIsAskedOnce() throws {
        try bench.setWays(#""password""#, #""key+key""#)
        bench.key[1] = .absent
        bench.key.derived.value = []
        try bench.unlock("key+key")
        #expect(bench.key.derived.value == [2, 3])
        bench.key[3] = .absent
        expectFailure(.unavailable) { try bench.unlock("key+key") }
    }

    @Test func aKeyThatIsNamedIsKeptForItsOwnStep() throws {
        try bench.setWays(#""password""#, #""key+key""#)
        bench.expectOpens(with: "key+\(keys[0])")
    }

    @Test func twoKeysAreOfferedOnlyIfTwoArePresent() throws {
        try bench.setWays(#""password""#, #""key+key""#)
        bench.key[1] = .absent
        try bench.vault.unlock(asking: Person(interactive: true))
        bench.key[2] = .absent
        bench.key.derived.value = []
        let person = Person(password, interactive: true)
        try bench.vault.unlock(asking: person)
        #expect(person.prompts == ["Password"])
        #expect(bench.key.derived.value == [])
    }

    @Test func rule39_twoEnrollmentsWithOneSecretCountOnce() throws {
        struct Fixed: Factor {
            let kind: Kind = "fixed"
            let strength = Strength.strong

            func enroll(_ request: EnrollmentRequest) -> (secret: Secret, state: [UInt8]) {
                (derive(state: [], asking: request.conversation), .random(count: 4))
            }

            func derive(state: [UInt8], asking: any Conversation) -> Secret {
                Secret(copying: [UInt8](repeating: 7, count: 32))
            }
        }
        bench.extraFactors = [Fixed()]
        bench.stop()
        for _ in 1...2 { try bench.add("fixed") }
        try bench.setWays(#""password""#, #""fixed+fixed""#)
        expectFailure(.unavailable, "count as one") { try bench.unlock("fixed+fixed") }
        #expect(try bench.state == .locked)
    }

    @Test func aFactorThatHasAnsweredIsNotAskedAgainAndOneThatFailedIsLeftOut() throws {
        try bench.add("server")
        try bench.add("pin", typing: pin)
        try bench.setWays(#""key+password""#, #"{"any": 2, "of": ["key", "server", "pin"]}"#)
        bench.server[1] = .failing(.broken)
        bench.key.derived.value = []
        bench.server.derived.value = []
        let person = Person(pin, interactive: true)
        try bench.vault.unlock(asking: person)
        #expect(bench.key.derived.value == [1])
        #expect(bench.server.derived.value == [1])
        #expect(person.prompts == ["PIN"])
    }

    @Test func theMainWayOfAThresholdFollowsWhatIsEnrolled() throws {
        try bench.add("server")
        try bench.setWays(#"{"any": 2, "of": ["password", "key", "server"]}"#)
        #expect(try bench.vault.status().ways == ["password+key", "password+server", "key+server", "recovery"])
        for key in keys { try bench.remove(key) }
        #expect(try bench.vault.status().ways == ["password+server", "recovery"])
        expectFailure(.refused, "needs it") { try bench.remove("server") }
        bench.stop()
        try bench.vault.unlock(asking: Person(password))
    }

    @Test func aMainWayOfTwoKeysEnrolsBothAndKeepsBoth() throws {
        let new = try Bench(.empty)
        try new.provision(.cheap(#""unlockWith": ["password+key+key"]"#))
        #expect(try new.vault.status().factors.map(\.label) == ["key", "key 2", "Password", "Recovery key"])
        new.expectOpens(with: "password+key+key", typing: password)
        expectFailure(.refused, "needs it") { try new.remove("key 2") }
    }

    @Test func tooManyCombinationsAreRefusedAndChangeNothing() throws {
        try bench.addKeys(14)
        expectFailure(.refused, "combinations") { try bench.setWays(#""password""#, #""key+key+key+key""#) }
        bench.expectOpens(with: "key")
    }

    @Test func theExplanationNamesEachWayAndEachLoss() throws {
        try bench.remove(keys[2])
        try bench.add("pin", typing: pin)
        try bench.setWays(
            #""password""#, #""key+key""#, #"{"way": "pin", "within": "3d"}"#, #""quiz""#, spares: #""key+key""#)
        #expect(
            WayExplanation(of: try bench.header).lines == [
                "Each of these opens the vault:", #"  "Password""#, #"  "key" and "key 2""#,
                #"  "PIN", within 72 hours of the last use of the password"#,
                #"  not yet, since too few factors are enrolled: "quiz""#, #"  "Recovery key""#,
                "Besides the recovery key, each of these opens a backup on another machine:", #"  "key" and "key 2""#,
                "If you lose one factor:",
                #"  "Password": password would stop working, which leaves key+key, pin. Any change would take the recovery key."#,
                #"  "Recovery key": a backup would open only with key+key."#,
                #"  "key": key+key would stop working, which leaves password, pin. A backup would no longer open with key+key."#,
                #"  "key 2": key+key would stop working, which leaves password, pin. A backup would no longer open with key+key."#,
                #"  "PIN": pin would stop working, which leaves password, key+key."#,
            ])
    }
}
