import Testing

@testable import MortiseCore
@testable import MortiseEngine
@testable import MortisePolicy

@Suite struct SpareWayTests {
    private let bench: Bench
    private let keys: [String]

    init() throws {
        bench = try Bench()
        keys = try bench.addKeys(3)
        try bench.setWays(#""*""#, spares: #""key+key""#)
    }

    private func restore(_ backup: [UInt8], with way: String?, onto new: Bench, typing key: String = "") throws {
        var rest = backup[...]
        try new.vault.restore(with: way, keyFrom: Person(key), asking: Person(newPassword)) { count in
            defer { rest = rest.dropFirst(count) }
            return Array(rest.prefix(count))
        }
    }

    private func backUp() throws -> [UInt8] {
        try bench.open()
        return try bench.backUp()
    }

    @Test func twoKeysRestoreABackupAndOnlyTheyAndTheRecoveryKeyAreKept() throws {
        let new = try Bench(.empty)
        new.key[1] = .absent
        try restore(backUp(), with: "key+key", onto: new)
        #expect(try new.vault.status().factors.filter { $0.kind == "key" }.map(\.id) == Array(keys[1...]))
        new.expectOpens(with: "recovery", typing: bench.recoveryKey)
        new.expectOpens(with: "password", typing: newPassword)
        try restore(new.backUp(), with: "key+key", onto: Bench(.empty))
    }

    @Test func rule12_aBackupHasNoShareThatOneKeyCouldUse() throws {
        let rescue = try RecoveryWrapper(bench.header.rescue()).forBackup
        #expect(rescue.spares.map(\.id) == keys)
        for (number, spare) in zip(UInt8(1)..., rescue.spares) {
            let pair = spare.keyPair(fromStrong: bench.key.secret(number))
            let names = try #require(try Wrapper.open(spare, with: pair, in: rescue.generation)).shares.keys
            #expect(names.count == 2 && names.allSatisfy { $0.hasPrefix("key+key:") })
            #expect(spare.label == "")
        }
        let new = try Bench(.empty)
        let backup = try backUp()
        let refusal = expectFailure(.refused) { try restore(backup, with: "key", onto: new) }
        #expect(refusal?.advice?.contains("key+key") == true)
        for number: UInt8 in [1, 2] { new.key[number] = .absent }
        expectFailure(.unavailable) { try restore(backup, with: "key+key", onto: new) }
        #expect(try new.state == .unenrolled)
    }

    @Test func theyRecoverACopyWithoutItsDeviceKey() throws {
        bench.stop()
        try bench.deviceFolder.replace(with: [:])
        try bench.vault.recover(with: "key+key", keyFrom: Person(), asking: Person(newPassword))
        bench.expectOpens(with: "password", typing: newPassword)
        bench.expectOpens(with: "recovery")
        bench.expectOpens(with: keys[2])
    }

    @Test func aSpareThatIsNoWayOfUnlockingIsAllowedAndUnlocksNothing() throws {
        try bench.setWays(#""password""#, spares: #""key+key""#)
        #expect(try bench.status(of: "key").state == .ready)
        for way in ["key", "key+key"] { expectFailure(.refused) { try bench.unlock(way) } }
        try restore(backUp(), with: "key+key", onto: Bench(.empty))
    }

    @Test func takingASpareWayAwayRotates() throws {
        let keyID = try bench.keyID
        try bench.setWays(#""*""#)
        #expect(try bench.keyID != keyID)
        #expect(try RecoveryWrapper(bench.header.rescue()).spares == [])
    }

    @Test(arguments: [
        ("key+server", "needs no person"), ("key+password", "could be guessed"), ("pin", "could be guessed"),
    ])
    func aFactorThatCannotGuardABackupIsRefused(way: String, cause: String) throws {
        expectFailure(.refused, cause) { try bench.setWays(#""*""#, spares: "\"\(way)\"") }
    }

    @Test func oneThatIsInstalledLaterIsRefusedThen() throws {
        bench.uninstalled = ["server"]
        bench.stop()
        try bench.setWays(#""*""#, spares: #""server""#)
        bench.uninstalled = []
        bench.stop()
        expectFailure(.refused, "needs no person") { try bench.add("server") }
    }

    @Test func aBareTapGetsNoShareOfAWayOfOne() throws {
        let tap = try bench.vault.addFactor("key", options: ["uv": "off"], proof: bench.proof, asking: Person()).id
        try bench.setWays(#""*""#, spares: #""key""#)
        #expect(try RecoveryWrapper(bench.header.rescue()).spares.map(\.id) == keys)
        #expect(try bench.header[id: tap]?.spareWrapper == [])
    }

    @Test func aRollingSparesNewestStateIsInTheNextBackup() throws {
        try bench.add("token")
        try bench.setWays(#""*""#, spares: #""token""#)
        for _ in 1...3 { try bench.unlock("token") }
        let backup = try backUp()
        func verify() throws -> BackupSummary {
            var rest = backup[...]
            return try bench.vault.verifyBackup(with: "token", keyFrom: Person()) { count in
                defer { rest = rest.dropFirst(count) }
                return Array(rest.prefix(count))
            }
        }
        #expect(try verify().records == 1)
        try bench.unlock("token")
        expectFailure(.refused, "changed its state") { try verify() }
        bench.expectOpens(with: "token")
    }

    @Test func rule30_aSpareThatIsNotInstalledBlocksNeitherRecoveryNorAnotherChangeOfPolicy() throws {
        bench.uninstalled = ["key"]
        bench.stop()
        try bench.deviceFolder.replace(with: [:])
        try bench.vault.recover(keyFrom: Person(bench.recoveryKey), asking: Person(password))
        try bench.setWays(#""password""#, spares: #""key+key""#)
    }

    @Test func destroyingAVaultLeavesItsSparesToItsBackups() throws {
        try bench.add("server")
        try bench.vault.eraser.destroy()
        #expect(bench.key.forgotten.value == [] && bench.server.forgotten.value == [1])
    }

    @Test func removingASpareSaysWhatThatMeansForBackups() throws {
        let person = Person(password, password)
        for key in keys[...1] { try bench.vault.removeFactor(key, proof: Proof(asking: person)) }
        #expect(person.told.filter { $0.contains("replace those") }.map { $0.contains("key+key") } == [false, true])
        #expect(try bench.vault.status().incompleteSpareWays == ["key+key"])
    }
}
