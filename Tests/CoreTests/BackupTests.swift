import MortiseFactors
import Testing

@testable import MortiseCore

@Suite struct BackupTests {
    private let bench: Bench
    private let target: Bench
    private let backup: [UInt8]

    init() throws {
        (bench, target) = (try Bench(.withPIN), try Bench(.empty))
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
        let asking = Mediator(host: Person(bench.recoveryKey), lease: Lease(revocation: .locked))
        let key = try reader.key(under: reader.rescue.open(with: Registry([RecoveryKey()]), asking: asking).account)
        var frames: [String] = []
        while true {
            switch try reader.next(with: key) {
            case .policy: frames.append("policy")
            case .factors: frames.append("factors")
            case .document, .part, .documentEnd: frames.append("document")
            case .record(let record): frames.append(record.name)
            case .end: return frames
            }
        }
    }

    /// The preamble with the policy, each record, and the end.
    private func pieces() throws -> [[UInt8]] {
        var pieces: [[UInt8]] = []
        _ = try bench.vault.unlocked().backUp { pieces.append($0) }
        return pieces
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
        #expect(try frames(of: backup) == ["policy", "bank", "mail"])
        let header = try bench.header
        #expect(header.enrollments.map { backup.holds($0.wrapper) } == [false, true, false])
        for part in [header.binding, header.keyring] + ["hunter2", "bank", "unlockWith"].map({ Array($0.utf8) }) {
            #expect(!backup.holds(part))
        }
        try bench.add("key")
        _ = try bench.vault.tieEnrollments(to: Account(name: "alice", uid: 1000))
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
        let (own, foreign) = (try pieces(), try pieces())
        #expect(try frames(of: own.flatMap { $0 }).count == 3)
        let spliced = [
            [own[0], own[2], own[3]], [own[0], own[1], own[3]], [own[0], own[2], own[1], own[3]],
            [own[0], own[1], own[1], own[2], own[3]], [own[0], foreign[1], own[2], own[3]], own + [[0]],
        ]
        for pieces in spliced { expectFailure(.damaged) { try frames(of: pieces.flatMap { $0 }) } }
    }

    @Test func aBackupThatNamesARecordTwiceIsRefused() throws {
        let writer = try BackupFormat.Writer(header: bench.header, keys: bench.keys)
        let record = PlainRecord(
            storedName: Name(normalizing: "mail"), values: [Name(normalizing: "password"): Secret("x")])
        func forged(copies: Int) throws -> [UInt8] {
            var writer = writer
            let frames: [BackupFormat.Frame] =
                [.policy(try .cheap(), try bench.header.protection)] + Array(repeating: .record(record), count: copies)
                + [.end]
            return writer.preamble + frames.flatMap { writer.seal($0) }
        }
        expectFailure(.damaged) { try restore(forged(copies: 2)) }
        try expectNothingCreated()
        try restore(forged(copies: 1))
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
        newer[BackupOrigin.signature.count + 3] = 2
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
        #expect(try sso.vault.tieEnrollments(to: Account(name: "alice", uid: 1000)).map(\.kind) == ["passcode"])
        try sso.open()
        target.recoveryKey = sso.recoveryKey
        try restore(sso.backUp())
        #expect(try target.vault.status().factors.map(\.vouchesForLogin) == [false, false])
    }
}
