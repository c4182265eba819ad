import MortiseFactors
import Testing

@testable import MortiseCore
@testable import MortiseEngine
@testable import MortisePolicy
@testable import MortiseStore

@Suite struct BackupTests {
    private let bench: Bench
    private let target: Bench
    private let backup: [UInt8]

    init() throws {
        bench = try Bench(.withPIN)
        target = try Bench(.empty)
        try bench.open()
        try bench.put("bank", "alice", field: "username")
        backup = try bench.backUp()
        target.recoveryKey = bench.recoveryKey
    }

    /// Gives out `bytes` in small pieces, as a pipe may.
    private func source(_ bytes: [UInt8]) -> (Int) -> [UInt8] {
        var rest = bytes[...]
        return { count in
            let piece = rest.prefix(min(count, 100))
            rest = rest.dropFirst(piece.count)
            return Array(piece)
        }
    }

    private func restore(_ bytes: [UInt8], policy: Policy? = nil) throws {
        try target.vault.restore(
            policy: policy, keyFrom: Person(target.recoveryKey), asking: Person(newPassword), reading: source(bytes))
    }

    private func expectNothingCreated(sourceLocation: SourceLocation = #_sourceLocation) throws {
        #expect(try target.traces == [], sourceLocation: sourceLocation)
        #expect(try target.state == .unenrolled, sourceLocation: sourceLocation)
    }

    /// Reads a backup to its end as `restore` does, but enrols nothing.
    private func frames(of bytes: [UInt8]) throws -> [String] {
        var reader = try BackupFormat.Reader(read: source(bytes))
        let asking = GuardedConversation(host: Person(bench.recoveryKey), lease: Lease(revocation: .locked))
        let account = try reader.rescue.open(with: Registry([RecoveryKey()]), asking: asking).account
        let key = try reader.key(under: account)
        var frames: [String] = []
        while true {
            switch try reader.next(with: key) {
            case .sealedRecords(let records): frames += records.map { $0.versionEnd == nil ? "record" : "former" }
            case .sealedDocument: frames.append("document")
            case .part, .documentEnd: break
            case .end: return frames
            default: frames.append("other")
            }
        }
    }

    /// The preamble, each frame, and the end.
    private func pieces() throws -> [[UInt8]] {
        var pieces: [[UInt8]] = []
        try bench.vault.backUp { pieces.append($0) }
        return pieces
    }

    private func relation(of backup: [UInt8], to bench: Bench) throws -> BackupRelation {
        try bench.vault.backups.relation(toBackupStartingWith: Secret(copying: backup.prefix(BackupOrigin.length)))
    }

    @Test func rule28_aVaultThatDamageHasCostAValueReplacesNoEarlierBackup() throws {
        for number in 1...3 { try bench.put("other", "\(number)") }
        let earlier = try bench.backUp()
        try bench.damage("value", of: "fields", where: part(of: 1))
        try bench.open()
        try bench.put("other", "4")
        let ofDamaged = try lockedBackup(of: bench).bytes
        try bench.open()
        try bench.vault.unlocked().record("mail").remove()
        for number in 5...12 { try bench.put("other", "\(number)") }
        let later = try bench.backUp()
        #expect(
            try [earlier, ofDamaged, later].map { try relation(of: $0, to: bench) } == [.diverged, .diverged, .current])
    }

    private func lockedBackup(of bench: Bench) throws -> (bytes: [UInt8], summary: BackupSummary) {
        try bench.vault.lock()
        var bytes: [UInt8] = []
        let summary = try bench.vault.backUp { bytes += $0 }
        return (bytes, summary)
    }

    @Test func rule12_aBackupRestoresDataAndPolicyUnderTheSameRecoveryKey() throws {
        try restore(backup)
        #expect(try target.names() == ["bank", "mail"] && target.get("bank", field: "username") == "alice")
        #expect(try target.vault.policy() == bench.vault.policy())
        #expect(try target.kinds == ["recovery", "password"])
        #expect(try target.keys.account.secret.bytes != bench.keys.account.secret.bytes)
        target.expectOpens(with: "password", typing: newPassword)
        target.expectOpens(with: "recovery")
    }

    @Test func rule12_aBackupHoldsDataPolicyAndTheRecoveryWrapperAndNothingElse() throws {
        #expect(try frames(of: backup) == ["record", "record"])
        let header = try bench.header
        #expect(header.enrollments.map { backup.holds($0.wrapper) } == [false, true, false])
        for part in [header.binding, header.recipients] + ["hunter2", "bank", "unlockWith"].map({ Array($0.utf8) }) {
            #expect(!backup.holds(part))
        }
        try bench.add("key")
        _ = try bench.vault.ties.tieEnrollments(to: Account(name: "alice", uid: 1000))
        #expect(try bench.backUp().count == backup.count)
    }

    @Test func rule12_onlyTheRecoveryKeyOfItsTimeOpensABackup() throws {
        let person = Person()
        try bench.vault.addFactor("recovery", proof: bench.proof, asking: person)
        expectFailure(.wrongSecret) { try restore(bench.backUp()) }
        target.recoveryKey = try #require(person.given.first)
        expectFailure(.wrongSecret) { try restore(backup) }
        try expectNothingCreated()
    }

    @Test func rule12_aBackupThatIsCutAnywhereFails() throws {
        for length in 0..<backup.count {
            let expected: MortiseError.Code = length < BackupOrigin.signature.count ? .badInput : .damaged
            #expect(failure { try frames(of: Array(backup[..<length])) } == expected, "\(length) bytes")
        }
    }

    @Test func rule12_aBackupWithAnyByteChangedFails() throws {
        var random = SeededRandom(seed: 2)
        let versionEnd = BackupOrigin.signature.count + 4
        let unnoticed = backup.indices.filter { index in
            let code = failure { try frames(of: backup.flipped(at: index, bit: random.number(below: 8))) }
            // Damage to the recovery wrapper cannot be told from a wrong key.
            return index < versionEnd ? code == nil : code != .damaged && code != .wrongSecret
        }
        #expect(unnoticed == [])
    }

    @Test func rule12_framesThatAreDroppedMovedRepeatedOrForeignFail() throws {
        try bench.put(document: "deed", "text")
        let own = try pieces()
        let foreign = try pieces()
        #expect(try frames(of: own.flatMap { $0 }) == ["record", "record", "document"])
        var spliced = [own + [[0]]]
        for place in 1..<own.count - 1 {
            let before = Array(own[..<place])
            let after = Array(own[(place + 1)...])
            spliced += [before + after, before + [own[place], own[place]] + after, before + [foreign[place]] + after]
            spliced.append(before + [after[0], own[place]] + after.dropFirst())
        }
        for pieces in spliced { expectFailure(.damaged) { try frames(of: pieces.flatMap { $0 }) } }
    }

    @Test func rule12_framesThatAnyoneCanSealPutNothingIntoAVault() throws {
        let rescue = try BackupFormat.Reader(read: source(backup)).rescue
        var writer = try BackupFormat.Writer(rescue: rescue, protection: .software, state: nil, root: .unkeyed)
        let clearRecord = ByteWriter.secret { writer in
            writer.u8(2)
            writer.text("planted")
            writer.u32(0)
        }
        let forged =
            writer.preamble + [clearRecord, BackupFrame.end(lineage: []).encoded].flatMap { writer.seal(encoded: $0) }
        expectFailure(.damaged) { try restore(forged) }
        try expectNothingCreated()
    }

    @Test func rule27_aBackupCarriesTheHistory() throws {
        try bench.put("mail", "second")
        try bench.vault.unlocked().record("bank").remove()
        for text in ["first", "second"] { try bench.put(document: "deed", text) }
        let before = try bench.vault.unlocked().record("mail").history()
        let (bytes, summary) = try lockedBackup(of: bench)
        #expect((summary.records, summary.documents) == (1, 1))
        try restore(bytes)

        let restored = try target.vault.unlocked()
        #expect(try restored.record("mail").history() == before && restored.deletedNames() == ["bank"])
        #expect(try restored.record("mail").field("password", previous: 1).text == "hunter2")
        #expect(
            try restored.document("deed").open(previous: 1).text == "first" && target.get(document: "deed") == "second")
    }

    @Test func rule28_aVaultWithoutItsDeviceKeyIsBackedUpAllTheSame() throws {
        try bench.deviceFolder.remove(bench.keyFile)
        bench.stop()
        try restore(lockedBackup(of: bench).bytes)
        #expect(try target.names() == ["bank", "mail"])
    }

    @Test(arguments: [("value", "fields"), ("key", "records")])
    func rule28_aLockedBackupNoticesADamagedRecord(column: String, table: String) throws {
        try bench.damage(column, of: table, where: table == "fields" ? part(of: 1) : "id = 1")
        let (bytes, summary) = try lockedBackup(of: bench)
        #expect(summary.damage?.message.contains("1 record is damaged") == true)
        try restore(bytes)
        #expect(try target.names() == ["bank"])
        // What lacks a record must not pass for a descendant of the backup that has it.
        #expect(try relation(of: backup, to: target) == .diverged)
    }

    @Test func rule28_aLockedBackupNoticesADamagedDocumentOrFormerVersion() throws {
        try bench.put(document: "deed", "text")
        try bench.put("mail", "second")
        let file = try #require(bench.folder["documents"].names.first)
        try bench.folder["documents"].write(bench.folder["documents"].read(file).flipped(), to: file)
        try bench.damage("key", of: "history")
        let message = try #require(lockedBackup(of: bench).summary.damage).message
        #expect(message.contains("1 document is damaged") && message.contains("1 former version is damaged"))
    }

    @Test func rule28_onlyABackupThatTheVaultDescendsFromIsItsAncestor() throws {
        #expect(try relation(of: backup, to: bench) == .current)
        bench.stop()
        let twin = try bench.folder.contents()
        try bench.open()
        try bench.put("bank", "newer")
        let newer = try bench.backUp()
        #expect(try relation(of: backup, to: bench) == .ancestor)

        // The twin makes more changes than the newer backup has, so a counter alone would let it replace that.
        try bench.putBack(twin)
        try bench.open()
        for value in ["one", "two", "three"] { try bench.put("other", value) }
        #expect(try relation(of: newer, to: bench) == .diverged && relation(of: backup, to: bench) == .ancestor)

        try restore(backup)
        #expect(try relation(of: backup, to: target) == .ancestor && relation(of: newer, to: target) == .diverged)
        #expect(try relation(of: backup, to: Bench(.sso)) == .otherVault)
        #expect(try relation(of: Array("some other file".utf8), to: bench) == .notABackup)
    }

    @Test func aNewRecoveryKeyOrPolicyIsAChangeButAnUnlockIsNot() throws {
        try bench.vault.recordBackup()
        bench.stop()
        try bench.unlock("password", typing: password)
        #expect(try !bench.vault.status().hasChangedSinceBackup && bench.vault.status().lastBackup != nil)
        try bench.setPolicy(.cheap(allowPIN, #""keepVersions": 5"#))
        #expect(try bench.vault.status().hasChangedSinceBackup)
        let later = try bench.backUp()
        try bench.vault.addFactor("recovery", proof: bench.proof, asking: Person())
        #expect(try relation(of: later, to: bench) == .ancestor)
    }

    @Test func rule28_aBackupHoldsTheStateAtItsStartWhateverIsWrittenMeanwhile() throws {
        try bench.put(document: "deed", "at the start")
        var bytes: [UInt8] = []
        try bench.vault.backUp { piece in
            if bytes.isEmpty {
                for number in 1...5 { try bench.put(document: "deed", "later \(number)") }
                try bench.vault.unlocked().record("mail").remove()
                try bench.rotate()
            }
            bytes += piece
        }
        try restore(bytes)
        #expect(try target.get("mail") == "hunter2" && target.get(document: "deed") == "at the start")
        #expect(bench.folder["documents"].names.count == 4)
    }

    @Test func verifyingReadsAllOfABackupAndNeedsNoVault() throws {
        func verify(_ bytes: [UInt8]) throws -> BackupSummary {
            try target.vault.verifyBackup(keyFrom: Person(bench.recoveryKey), reading: source(bytes))
        }
        #expect(try verify(backup).records == 2 && bench.vault.backups.isIntact(backup: source(backup)))
        expectFailure(.damaged) { try verify(backup.flipped()) }
        #expect(try !bench.vault.backups.isIntact(backup: source(backup.flipped())))
        try expectNothingCreated()
    }

    @Test func rule12_aRestoreThatFailsCreatesNothing() throws {
        for damaged in [Array(backup.prefix(100)), try pieces().dropLast().flatMap { $0 }, backup.flipped()] {
            expectFailure(.damaged, "backup") { try restore(damaged) }
            try expectNothingCreated()
        }
        expectFailure(.badInput, "not a Mortise backup") { try restore(Array("some other file, and a long one".utf8)) }
        expectFailure(.badInput, "recovery key") {
            try restore(backup, policy: .cheap(#""factorOptions": {"recovery": {"words": "24"}}"#))
        }
        try expectNothingCreated()
    }

    @Test func rule12_aNewerBackupIsRefusedAsSuch() throws {
        var newer = backup
        newer[BackupOrigin.signature.count + 3] = UInt8(BackupFormat.version + 1)
        #expect(expectFailure(.unavailable, "newer") { try restore(newer) }?.remedy == .upgrade)
        try expectNothingCreated()
    }

    @Test func rule12_aRestoreNeverReplacesAVault() throws {
        expectFailure(.failed, "already") {
            try bench.vault.restore(keyFrom: Person(), asking: Person(), reading: source(backup))
        }
    }

    @Test func rule10_aRestoreKeepsTheSignInMethod() throws {
        let sso = try Bench(.sso)
        try sso.open()
        target.recoveryKey = sso.recoveryKey
        expectFailure(.refused, "signIn") { try restore(sso.backUp(), policy: .cheap(#""signIn": "password""#)) }
        try restore(sso.backUp(), policy: .cheap())
        #expect(try target.kinds == ["recovery", "passcode"])
    }

    @Test func rule22_tiesAreNeverBackedUp() throws {
        let sso = try Bench(.sso)
        #expect(try sso.vault.ties.tieEnrollments(to: Account(name: "alice", uid: 1000)).map(\.kind) == ["passcode"])
        try sso.open()
        target.recoveryKey = sso.recoveryKey
        try restore(sso.backUp())
        #expect(try target.vault.status().factors.map(\.vouchesForLogin) == [false, false])
    }
}
