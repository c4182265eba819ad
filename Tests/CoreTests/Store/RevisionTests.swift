import Testing

@testable import MortiseCore
@testable import MortiseEngine
@testable import MortiseStore

@Suite struct RevisionTests {
    private let bench: Bench

    init() throws {
        bench = try Bench()
        try bench.open()
        for name in ["git/a", "git/b"] { try bench.put(name, "old") }
    }

    @Test func aPlanSeesItsPrefixAndAllItsChangesAreMade() throws {
        try bench.vault.unlocked().revise(startingWith: "git/") { seen, _ in
            #expect(seen.map(\.name) == ["git/a", "git/b"])
            return [.remove("git/a"), .write("git/b", fields: ["username": Secret("new")])]
        }
        let records = try bench.vault.unlocked().records(startingWith: "git/")
        #expect(
            records.flatMap { [$0.name] + $0.fields.flatMap { [$0.name, $0.value.text] } } == [
                "git/b", "username", "new",
            ])
    }

    @Test func rule7_aPlanWithOneBadChangeMakesNone() throws {
        expectFailure(.badInput) {
            try bench.vault.unlocked().revise(startingWith: "git/") { _, _ in
                [.remove("git/a"), .write("git/\n", fields: ["password": Secret("new")])]
            }
        }
        #expect(try bench.names() == ["git/a", "git/b", "mail"])
    }

    @Test func aDamagedRecordIsNotShownButItsNameIsTaken() throws {
        try bench.damage("value", of: "fields", where: part(of: 2))
        try bench.open()
        var view: (names: [String], taken: [Bool])?
        try bench.vault.unlocked().revise(startingWith: "git/") { seen, isTaken in
            view = (seen.map(\.name), ["git/a", "git/c"].map(isTaken))
            return []
        }
        #expect(view?.names == ["git/b"] && view?.taken == [true, false])
    }

    @Test func aValueThatIsSupersededIsKeptHoweverOld() throws {
        let record = try bench.vault.unlocked().record("new")
        let kept = try ["1", "2", "3"].map { try record.supersede("password", with: Secret($0)) }
        #expect(kept == [nil, "previous-password", "previous-password"])
        #expect(
            try ["password", "previous-password", "previous-password-2"].map { try record.field($0).text } == [
                "3", "2", "1",
            ])
    }
}
