import Testing

@testable import MortiseCore
@testable import MortiseCrypto
@testable import MortiseEngine
@testable import MortisePolicy
@testable import MortiseStore

@Suite struct DocumentTests {
    private let bench: Bench
    private let document: Document

    init() throws {
        bench = try Bench()
        try bench.open()
        document = try bench.vault.unlocked().document("scan")
        try document.write { try $0.append(Secret("old")) }
    }

    private var files: [String] { bench.folder["documents"].names }

    @Test func piecesOfAnySizeReadBackAtAnyOffset() throws {
        var random = SeededRandom(seed: 1)
        let pieces = [0, 1, 16_383, 16_384, 5, 300_000, 0, 32_768].map { [UInt8].random(count: $0) }
        try document.write { writer in for piece in pieces { try writer.append(Secret(copying: piece)) } }
        let whole = pieces.flatMap { $0 }
        let reader = try document.open()
        #expect(try bench.vault.unlocked().documents() == [Document.Entry(name: "scan", size: whole.count)])
        #expect(try reader.read(at: 0, upTo: .max).bytes == whole)
        for _ in 1...40 {
            let offset = random.number(below: whole.count + 9000)
            let count = random.number(below: 40_000)
            #expect(try reader.read(at: offset, upTo: count).bytes == Array(whole.dropFirst(offset).prefix(count)))
        }
        expectFailure(.badInput) { try reader.read(at: -1, upTo: 1) }
    }

    @Test func rule7_aWriteThatThrowsLeavesTheOldVersion() throws {
        let before = files
        expectFailure(.cancelled) {
            try document.write { writer in
                try writer.append(Secret("half"))
                throw MortiseError(.cancelled, "Cancelled.")
            }
        }
        #expect(try document.open().read(at: 0, upTo: 9).text == "old")
        #expect(files == before)
    }

    @Test func aDocumentLargerThanWhatIsHeldBackFromTheDiskReadsBack() throws {
        let piece = Secret.random(count: 1 << 20)
        try document.write { writer in for _ in 1...20 { try writer.append(piece) } }
        let reader = try document.open()
        #expect(try reader.size == 20 << 20 && reader.read(at: 19 << 20, upTo: .max).matches(piece))
    }

    @Test func purgingADocumentTakesItsFileAndNoStrangers() throws {
        try bench.folder["documents"].write([1], to: "stranger")
        try document.remove()
        expectFailure(.notFound) { try document.open() }
        expectFailure(.notFound) { try document.remove() }
        try bench.vault.purge(.document("scan"), proof: bench.proof)
        #expect(
            try files == ["stranger"]
                && bench.vault.unlocked().strayFiles() == [bench.folder["documents"]["stranger"].path])
    }

    @Test func rule8_aRotationLeavesTheFileAsItIsAndTheDocumentOpens() throws {
        let before = try bench.folder["documents"].contents()
        try bench.rotate()
        #expect(try bench.vault.unlocked().document("scan").open().read(at: 0, upTo: 9).text == "old")
        #expect(try bench.folder["documents"].contents() == before)
    }

    @Test func rule8_aDamagedEntryIsReportedOutlastsARotationAndCanBeRemoved() throws {
        let other = try Bench()
        try other.open()
        try other.vault.unlocked().document("scan").write { try $0.append(Secret("old")) }
        #expect(try other.vault.unlocked().documentDamage {} == nil)
        try other.damage("key", of: "documents")
        try other.open()
        try other.rotate()
        let open = try other.vault.unlocked()
        expectFailure(.damaged, "scan") { try open.documents() }
        expectFailure(.damaged, "does not decrypt") { try open.document("scan").open() }
        #expect(try open.documentDamage {}?.message.contains("scan") == true)
        try open.document("scan").remove()
        try other.vault.purge(.all, proof: other.proof)
        #expect(try open.documents().isEmpty && other.folder["documents"].names.isEmpty)
    }

    @Test func aWriterThatIsKeptCannotAddToACommittedVersion() throws {
        var kept: DocumentWriter?
        try document.write { kept = $0 }
        expectFailure(.failed) { try kept?.append(Secret("late")) }
        #expect(try document.open().size == 0)
    }

    @Test func rule6_aLockClosesReadersAndWritersForGood() throws {
        let reader = try document.open()
        expectFailure(.inputNeeded) {
            try document.write { _ in
                try bench.vault.lock()
                try bench.open()
            }
        }
        expectFailure(.inputNeeded) { try reader.read(at: 0, upTo: 1) }
        #expect(try bench.vault.unlocked().document("scan").open().size == 3)
    }

    @Test func rule6_aLockDropsAStreamsKeyWithoutWaitingForItsNextStep() throws {
        weak var key: AccountKey?
        let held: Revocable<AccountKey>
        do {
            let made = try AccountKey()
            (key, held) = (made, try Revocable(made, under: bench.vault.unlocked().lease))
        }
        #expect(key != nil)
        try bench.vault.lock()
        #expect(key == nil)
        expectFailure(.inputNeeded) { try held.use { _ in } }
    }

    @Test func aStreamThatMovesKeepsTheVaultFromFallingIdle() throws {
        try bench.setPolicy(.cheap(#""idleLock": "90s""#))
        let reader = try document.open()
        for _ in 1...3 {
            bench.clock.pass(60)
            #expect(try reader.read(at: 0, upTo: 1).text == "o")
        }
        bench.clock.pass(90)
        expectFailure(.inputNeeded) { try reader.read(at: 0, upTo: 1) }
    }

    @Test func documentsGoWithAVaultToAnotherAgent() throws {
        var (ticket, stream): (Secret?, ArraySlice<UInt8>) = (nil, [])
        try bench.vault.mover.surrender(proof: bench.proof, ticket: { ticket = $0 }, to: { stream += $0 }, confirm: {})
        #expect(bench.folder.names.isEmpty)
        try bench.vault.mover.adopt(
            ticket: #require(ticket), on: bench.vault.devices.usualProtection, leavingHardware: false,
            asking: Person(password, password)
        ) { count in
            defer { stream = stream.dropFirst(count) }
            return Array(stream.prefix(count))
        }
        #expect(try bench.vault.unlocked().document("scan").open().read(at: 0, upTo: 9).text == "old")
    }

    @Test func aDamagedDocumentKeepsAVaultFromBeingMoved() throws {
        try bench.folder["documents"].write([], to: #require(files.first))
        expectFailure(.damaged, "cannot be moved") {
            try bench.vault.mover.surrender(proof: bench.proof, ticket: { _ in }, to: { _ in }, confirm: {})
        }
        #expect(try bench.state == .locked)
    }
}
