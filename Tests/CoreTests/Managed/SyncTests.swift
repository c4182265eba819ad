import Testing

@testable import MortiseCore
@testable import MortiseEngine
@testable import MortiseMembership
@testable import MortiseStore

@Suite struct SyncTests {
    private let bench: Bench
    private let open: UnlockedVault
    private var authority: FakeAuthority { bench.authority }

    init() throws {
        bench = try Bench(managedBy: #""idleLock": "1h""#)
        open = try bench.vault.unlock(asking: Person(password))
        authority.state.update { $0.requests = [] }
    }

    private func breakOff(after pages: Int) {
        let left = Shared(pages)
        authority.state.update { state in
            state.tamper = { answer in left.update { exchange(&$0, with: $0 - 1) } > 0 ? answer : [] }
        }
        expectFailure(.unavailable) { try open.sync() }
        authority.state.update { ($0.tamper, $0.requests) = (nil, []) }
    }

    private func add(_ text: String, at offset: Int, of size: Int) {
        authority.add(.documentPart(Name(normalizing: "scan"), size: size, offset: offset, bytes: Secret(text)))
    }

    private func scan() throws -> String {
        var text = ""
        try open.document("scan").open().forEachPart { text += $0.text }
        return text
    }

    @Test(arguments: [("one", "two", 0), ("one", "TWO", 1), ("ONE", "two", 1)])
    func aDocumentThatArrivesAgainAddsAVersionOnlyIfItDiffers(first: String, second: String, versions: Int) throws {
        add("onetwo", at: 0, of: 6)
        try open.sync()
        add(first, at: 0, of: 6)
        add(second, at: 3, of: 6)
        try open.sync()
        #expect(try scan() == first + second)
        #expect(try open.document("scan").history().count == versions)
    }

    @Test func aDocumentGoesUpInPartsAndIsKeptOnceTheAuthorityHasIt() throws {
        let size = Limits.syncPageBytes + 1
        try open.document("scan").write { try $0.append(.random(count: size)) }
        // The first part is empty, and only asks whether the authority is there.
        #expect(authority.state.value.requests == [.upload, .upload, .upload, .write])
        #expect(try open.documents() == [Document.Entry(name: "scan", size: size)])
        try open.document("scan").remove()
        #expect(try open.documents().isEmpty && authority.state.value.requests.last == .write)
    }

    @Test func rule18_aDocumentThatTheAuthorityDidNotGetIsNotKept() throws {
        expectFailure(.unavailable) {
            try open.document("scan").write { writer in
                try writer.append(Secret("half"))
                authority.isReachable = false
            }
        }
        #expect(try open.documents().isEmpty && bench.folder["documents"].names.isEmpty)
    }

    @Test func anEmptySyncIsOneRequest() throws {
        #expect(try open.sync() == SyncSummary() && authority.state.value.requests == [.sync])
    }

    @Test func aSyncShowsNothingUntilItIsWholeAndGoesOnWhereItStopped() throws {
        for name in ["a", "b", "c"] { authority.put(name, "secret value") }
        authority.add(.recordRemoved(Name(normalizing: "mail")))
        breakOff(after: 3)
        #expect(try open.names() == ["mail"] && !bench.folder.holds(Array("secret value".utf8)))
        try open.sync()
        #expect(try open.names() == ["a", "b", "c"] && authority.state.value.requests == [.sync])
        #expect(!bench.folder.names.contains("sync"))
    }

    @Test(arguments: [false, true]) func pagesThatWereSpoiledAreFetchedAgain(byRotation: Bool) throws {
        for name in ["a", "b", "c"] { authority.put(name, name) }
        breakOff(after: 2)
        if byRotation {
            try bench.vault.rotate(proof: bench.passwordProof)
        } else {
            try bench.folder.write(#require(bench.folder.contents()["sync"]).flipped(), to: "sync")
        }
        try open.sync()
        #expect(try open.names() == ["a", "b", "c", "mail"])
        #expect(authority.state.value.requests.count == (byRotation ? 3 : 2))
    }

    @Test func aDocumentThatIsReplacedHalfWayArrivesAsItsNewVersion() throws {
        add("old", at: 0, of: 6)
        add("whole", at: 0, of: 5)
        add("ne", at: 0, of: 3)
        add("w", at: 2, of: 3)
        try open.sync()
        #expect(try scan() == "new" && open.document("scan").history().map(\.size) == [5])
        #expect(bench.folder["documents"].names.count == 2)
        authority.add(.documentRemoved(Name(normalizing: "scan")))
        try open.sync()
        #expect(try open.documents() == [] && open.document("scan").open(previous: 1).text == "new")
    }

    @Test func aSyncThatCannotBeAppliedLeavesNothing() throws {
        add("whole", at: 0, of: 5)
        authority.put("a", "a")
        add("stray", at: 7, of: 12)
        expectFailure(.unavailable, "understands") { try open.sync() }
        #expect(try open.names() == ["mail"] && open.documents() == [] && bench.folder["documents"].names == [])
    }

    @Test func rule18_offlineAManagedVaultIsReadOnly() throws {
        add("whole", at: 0, of: 5)
        try open.sync()
        authority.isReachable = false
        let writes: [() throws -> Any] = [
            { try bench.put("mail", "changed") }, { try bench.put("new", "new") }, { try open.record("mail").remove() },
            { try open.record("mail").supersede("password", with: Secret("changed")) as Any },
            { try open.document("scan").write { try $0.append(Secret("changed")) } },
            { try open.document("scan").remove() },
        ]
        for write in writes { expectFailure(.unavailable, "", write) }
        #expect(try open.names() == ["mail"] && bench.get("mail") == "hunter2" && scan() == "whole")
        #expect(bench.folder["documents"].names.count == 1)
    }

    @Test func aWriteIsKeptWithoutSkippingWhatOthersWroteBeforeIt() throws {
        authority.put("theirs", "1")
        try bench.put("mail", "user", field: "username")
        let seen = try #require(bench.header.membership?.seen)
        #expect((1...3).map(seen.contains) == [true, false, true])
        try open.sync()
        #expect(
            try open.names() == ["mail", "theirs"] && open.record("mail").fieldNames() == ["password", "username"])
    }

    @Test func aSyncThatNobodyAskedForDoesNotKeepTheVaultUnlocked() throws {
        bench.pass(3000)
        add("whole", at: 0, of: 5)
        try open.sync(isUnattended: true)
        #expect(try bench.vault.lockIfIdle() == .seconds(600))
    }
}
