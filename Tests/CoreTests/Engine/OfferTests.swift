import Testing

@testable import MortiseCore
@testable import MortiseEngine
@testable import MortisePolicy
@testable import MortiseStore

/// Which way is taken, when one is named and when none is.
@Suite struct OfferTests {
    private let bench: Bench

    init() throws {
        bench = try Bench(.withPIN)
        try bench.add("key", label: "Blue+Green")
        bench.key.derived.value = []
    }

    /// The way that opened the vault.
    private func unlock(_ person: Person, with way: String? = nil) throws -> String? {
        try bench.vault.unlock(with: way, asking: person)
        if case .opened(let way, _, _) = bench.events.value.last { return way } else { return nil }
    }

    @Test func aScriptGetsTheMainWay() throws {
        #expect(try unlock(Person(password)) == "password")
        #expect(bench.key.derived.value == [])
    }

    @Test func aPersonGetsAStrongFactorThatIsPresentFirst() throws {
        #expect(try unlock(Person(interactive: true)) == "key")
    }

    @Test func anAbsentFactorIsPassedOverInSilenceForAQuickOne() throws {
        let person = Person(pin, interactive: true)
        bench.key[1] = .absent
        #expect(try unlock(person) == "pin")
        #expect(person.told == [] && bench.key.derived.value == [])
    }

    @Test(arguments: ["000000", "", password])
    func aPersonFallsBackToTheMainWayAndIsToldWhy(atPIN: String) throws {
        let person = Person(atPIN, password, interactive: true)
        bench.key[1] = .failing(.broken)
        #expect(try unlock(person) == "password")
        #expect(person.prompts == ["PIN", "Password"] && person.told.count == 2 && person.wasTold("says broken"))
    }

    @Test func aQuickFactorThatMustWaitIsNotAskedFor() throws {
        let person = Person(password, interactive: true)
        bench.key[1] = .absent
        try bench.charge("pin", times: 3)
        #expect(try unlock(person) == "password")
        #expect(person.wasTold("must wait"))
    }

    @Test func backingOutEndsTheOffers() throws {
        let person = Person(pin, interactive: true)
        bench.key[1] = .failing(.cancelled)
        expectFailure(.cancelled) { try unlock(person) }
        #expect(person.prompts == [])
    }

    @Test func theRecoveryKeyIsNeverOffered() throws {
        let person = Person("", "wrong", bench.recoveryKey, interactive: true)
        bench.key[1] = .absent
        expectFailure(.wrongSecret, "password") { try unlock(person) }
        #expect(person.prompts == ["PIN", "Password"])
    }

    @Test func aMainWayWhoseKeyIsAbsentGivesWayToAnotherWithTheBaseline() throws {
        bench.key[1] = .absent
        try bench.setPolicy(.cheap(keyAndPassword))
        expectFailure(.unavailable, "absent") { try unlock(Person(password, interactive: true)) }
        try bench.setPolicy(.cheap(#""unlockWith": ["key+password", "password"]"#))
        #expect(try unlock(Person(password, interactive: true)) == "password")
    }

    @Test func aWayIsNamedByKindIDOrLabel() throws {
        for name in ["key", try bench.status(of: "key").id, "Blue+Green", "blue+green"] {
            #expect(try unlock(Person(), with: name) == "key")
        }
    }

    @Test func aWayThatCannotBeTakenAsksNothing() throws {
        let person = Person(password)
        try bench.add("key", label: "PIN")
        let names: [(String, MortiseError.Code)] = [
            ("", .badInput), ("key+", .badInput), ("key+key", .refused), ("PIN", .badInput), ("quiz", .unavailable),
            ("key + password", .refused), ("recovery+password", .refused),
        ]
        for (name, code) in names { expectFailure(code) { try unlock(person, with: name) } }
        #expect(person.prompts == [])
    }

    @Test func anUnlockAlwaysChecksAndAMissLocksNothing() throws {
        try bench.open()
        expectFailure(.wrongSecret) { try unlock(Person("wrong")) }
        #expect(try bench.state == .unlocked)
    }

    @Test func aHostThatCancelsDuringATapUnlocksNothing() throws {
        let person = Person()
        person.isCancelled = true
        expectFailure(.cancelled) { try unlock(person, with: "key") }
        #expect(try bench.state == .locked)
    }
}
