import MortiseCore
import Testing

@Suite struct UnlockedVaultTests {
    private let app: App
    private var open: UnlockedVault { app.open }

    init() throws { app = try App() }

    @Test func autofillGivesAPageItsOwnLoginsTheClosestFirstUntilALock() throws {
        try app.put("a site", ["url": "bank.example", "username": "bob", "password": "one"])
        try app.put("the host", ["url": "https://www.bank.example", "username": "alice", "password": "two\n"])
        try app.put("other", ["url": "https://shop.example", "password": "three"])
        let autofill = open.autofill

        let logins = try autofill.logins(for: "https://www.bank.example/login").logins
        #expect(logins.map(\.name) == ["the host", "a site"])
        #expect(logins.first?.username?.text == "alice" && logins.first?.password?.text == "two")
        let plain = try autofill.logins(for: "http://bank.example")
        #expect(plain.logins.isEmpty && plain.takenForHTTPS == ["a site"] && !plain.hasDamage)
        #expect(try autofill.logins(for: "ftp://bank.example").logins.isEmpty)
        #expect(failure { try autofill.logins(for: "bank.example") }?.code == .badInput)

        app.vault.lock()
        #expect(failure { try autofill.logins(for: "https://bank.example") }?.code == .inputNeeded)
    }

    @Test func aOneTimeCodeFollowsTheVaultsClockAndNeverComesFromAPassword() throws {
        let key = "GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ"
        try app.put("mail", ["totp": key, "password": key])
        let record = try open.record("mail")
        #expect(try record.oneTimeCode().text == "287082")
        #expect(failure { try record.oneTimeCode(from: "password") }?.code == .badInput)
        #expect(failure { try record.oneTimeCode(from: "absent") }?.code == .notFound)

        let codes = try OneTimeCode(Secret("otpauth://totp/a?secret=\(key)&period=60"))
        #expect(try codes.period == 60 && codes.code(at: .seconds(119)).text == "287082")
    }

    @Test func anImportReplacesNothingAndCountsEachRecord() throws {
        try app.put("kept", ["password": "same"])
        try app.put("clash", ["password": "mine"])
        var batch = ImportBatch()
        for (name, value) in [("new", "a"), ("new", "a"), ("kept", "same"), ("clash", "theirs")] {
            try batch.add(name, fields: [("password", Secret(value))])
        }
        let dryRun = try open.importRecords(batch, isDryRun: true)
        #expect(try dryRun.added == 2 && open.names() == ["clash", "kept"])

        let summary = try open.importRecords(batch)
        #expect([summary.added, summary.renamed, summary.present, summary.repeated] == [2, 1, 1, 1])
        #expect(summary.renamings.map(\.name) == ["clash (2)"] && summary.renamings.map(\.line) == [4])
        #expect(try open.record("clash").field("password").text == "mine")
        #expect(try open.record("clash (2)").field("password").text == "theirs")
    }

    @Test func aCancelledImportAddsNothing() throws {
        var batch = ImportBatch()
        try batch.add("new", fields: [("password", Secret("a"))], line: -1)
        let error = failure { try open.importRecords(batch) { throw MortiseError(.cancelled, "Cancelled.") } }
        #expect(try error?.code == .cancelled && open.names().isEmpty)
    }

    @Test func pagesOfNamesFollowOneAnotherAcrossWrites() throws {
        for name in ["w/a", "w/b", "w/c", "w/é", "x"] { try app.put(name, ["password": "p"]) }
        #expect(try open.names(startingWith: "w/", limit: 2) == ["w/a", "w/b"])
        try open.record("w/b").remove()
        #expect(try open.names(startingWith: "w/", after: "w/b", limit: 2) == ["w/c", "w/é"])
        #expect(try open.names(startingWith: "w/", after: "w/é", limit: 2).isEmpty)
        #expect(try open.names(after: "w/é", limit: .max) == ["x"])
        #expect(failure { try open.names(limit: 0) }?.code == .badInput)
    }

    @Test func documentsArePagedLikeNamesAndAMissingOneHasItsOwnCause() throws {
        for name in ["a", "bb", "ccc"] { try open.document(name).write { try $0.append(Secret(name)) } }
        #expect(try open.documents(limit: 2).map(\.size) == [1, 2])
        #expect(try open.documents(after: "bb", limit: 2).map(\.name) == ["ccc"])
        #expect(failure { try open.document("absent").open() }?.cause == .noSuchDocument)
    }
}
