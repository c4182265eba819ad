import Testing

@testable import MortiseCore
@testable import MortiseEngine
@testable import MortiseStore

@Suite(.withEachDeviceKey) struct ErasureTests {
    private func expectErased(_ bench: Bench, sourceLocation: SourceLocation = #_sourceLocation) throws {
        #expect(try bench.traces == [], sourceLocation: sourceLocation)
        #expect(try bench.state == .unenrolled, sourceLocation: sourceLocation)
    }

    @Test func rule9_destroyLeavesNoKeyAndNoFile() throws {
        let bench = try Bench(.withPIN)
        try bench.add("key")
        try bench.open()
        let record = try bench.vault.unlocked().record("mail")
        // Format 1's log, which a migration that was cut short leaves behind.
        try bench.folder.write([1, 2, 3], to: "vault.db-wal")
        try bench.vault.destroy()
        try expectErased(bench)
        #expect(bench.key.forgotten.value == [1])
        expectFailure(.unenrolled) { try record.field("password") }
        expectFailure(.unenrolled) { try bench.vault.destroy() }
    }

    @Test func rule9_factorsForgetEvenAVaultWhoseFirstPageHidesItsTables() throws {
        let bench = try Bench()
        try bench.add("key")
        try bench.vault.contents.withStorage { $0.store.scrub() }
        bench.stop()
        var file = try bench.folder.read("vault.db")
        // The low byte of the count of the schema's rows, of which the header's table is the first.
        file[104] = 1
        try bench.folder.write(file, to: "vault.db")
        #expect(try bench.state == .unavailable)
        try bench.vault.destroy()
        try expectErased(bench)
        #expect(bench.key.forgotten.value == [1])
    }

    @Test func rule9_aCopyOfADestroyedVaultDoesNotUnlock() throws {
        let bench = try Bench()
        let copy = try bench.folder.contents()
        try bench.vault.destroy()
        try bench.putBack(copy)
        expectFailure(.unavailable, "device key") { try bench.unlock("password", typing: password) }
    }

    @Test func rule9_aKeylessTombstoneComesFirstAndTheFilesLast() throws {
        let bench = try Bench()
        let folder = bench.folder
        let seen = Shared<Folder.Contents>([:])
        bench.device.before(next: .destroy) { seen.value = try folder.contents() }
        try bench.vault.destroy()
        #expect(seen.value["tombstone"] == [] && seen.value["vault.db"] != nil)
    }

    @Test(arguments: 0...5)
    func rule9_startUpFinishesAnErasureThatWasCutShort(stepsDone: Int) throws {
        let bench = try Bench()
        try bench.folder.write([], to: "tombstone")
        let steps =
            bench.deviceFolder.names.reversed().map { (bench.deviceFolder, $0) }
            + ["vault.db-wal", "vault.db", "bindings"].map { (bench.folder, $0) }
        try #require(steps.count == (bench.chip == nil ? 5 : 4))
        // The chip is told before any of the vault's files goes.
        if stepsDone > bench.deviceFolder.names.count, bench.chip != nil {
            try bench.device.destroy(try #require(bench.folder.contents()["bindings"]))
        }
        for (folder, name) in steps.prefix(stepsDone) where folder.names.contains(name) { try folder.remove(name) }
        #expect(Vault.journal(at: bench.folder.path).hasUnfinishedWork)
        _ = try bench.vault
        try expectErased(bench)
    }

    @Test func rule9_anErasureThatTheDeviceHoldsUpOpensNothingAndIsFinishedLater() throws {
        let bench = try Bench()
        try bench.open()
        bench.device.failing.value = [.destroy]
        expectFailure(.unavailable, "busy") { try bench.vault.destroy() }
        expectFailure(.unavailable, "busy") { try bench.get("mail") }
        expectFailure(.unavailable, "busy") { try bench.open() }
        expectFailure(.unavailable, "busy") { try bench.recover() }
        bench.device.failing.value = []
        bench.stop()
        _ = try bench.vault
        try expectErased(bench)
    }

    @Test(arguments: ["vault.db", "bindings"])
    func rule9_theKeyIsDestroyedThoughOneFileIsUnreadable(name: String) throws {
        let bench = try Bench()
        try bench.folder.write([1, 2, 3], to: name)
        try bench.vault.destroy()
        try expectErased(bench)
    }

    @Test func rule9_destroyBeatsAnUnlock() throws {
        let bench = try Bench()
        expectFailure(.cancelled) { try bench.vault.unlock(asking: Person(password) { try bench.vault.destroy() }) }
        try expectErased(bench)
    }

    @Test func rule9_aWrongProofDestroysNothing() throws {
        let bench = try Bench()
        expectFailure(.wrongSecret) { try bench.vault.editor.destroy(proof: Proof(asking: Person("wrong"))) }
        bench.expectOpens(with: "recovery")
        try bench.vault.editor.destroy(proof: bench.proof)
        try expectErased(bench)
    }

    @Test func rule9_anotherVaultOfTheDeviceStaysWhole() throws {
        let bench = try Bench()
        let other = try Bench(.empty, beside: bench)
        try other.provision(.cheap())
        try other.vault.destroy()
        bench.expectOpens(with: "recovery")
    }

    @Test func rule9_erasingSweepsNoKeyThatItsOwnJournalDoesNotName() throws {
        let bench = try Bench()
        try bench.add("key")
        let other = try Bench(.empty, beside: bench)
        try other.provision(.cheap())
        bench.stop()
        var files = try bench.folder.contents()
        files["bindings"] = try other.folder.contents()["bindings"]
        try other.putBack(files)
        try other.vault.destroy()
        #expect(other.key.forgotten.value == [])
        bench.expectOpens(with: "key")
    }

    @Test func rule9_recoveringSweepsNoKeyThatItsOwnJournalDoesNotName() throws {
        let bench = try Bench()
        let other = try Bench(.empty, beside: bench)
        try other.provision(.cheap())
        try other.write(bench.header.binding, to: "binding", of: "vault")
        try other.recover()
        bench.expectOpens(with: "recovery")
    }

    @Test func rule9_aMissingFolderIsNeverADeletion() throws {
        let bench = try Bench()
        let files = try bench.folder.contents()
        try bench.open()
        bench.folder.discard()
        #expect(try bench.state == .unenrolled)
        expectFailure(.unenrolled) { try bench.vault.destroy() }
        bench.stop()
        #expect(try bench.state == .unenrolled)
        try bench.putBack(files)
        bench.expectOpens(with: "recovery")
    }
}
