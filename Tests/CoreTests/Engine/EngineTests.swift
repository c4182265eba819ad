import Glibc
import MortiseEngine
import MortiseFactors
import Testing

/// The engine by itself, through its public API.
final class EngineTests {
    private let root = Folder.temporary()
    private let key = FakeFactor("key", .strong)
    private let payload = Diary()
    private var recoveryKey = ""

    /// Keeps its text under the ID of each key that it has been told of.
    private final class Diary: Payload {
        let pages = Shared<[[UInt8]: String]>([:])
        let isFailing = Shared(false)

        func rotate(_ rotation: KeyRotation) throws {
            guard !isFailing.value else { throw MortiseError(.failed, "The diary is full.") }
            pages.update { $0[rotation.newKey.id] = $0[rotation.formerKey.id] }
        }
    }

    /// Says that a commit has failed after it has taken effect, as when a folder cannot be synced.
    private struct UnsureFile: HeaderStore {
        let file: HeaderFile
        let failsNext = Shared(false)

        var journalPrefix: String { file.journalPrefix }

        func acquire() throws { try file.acquire() }

        func load() throws -> SealedHeader? { try file.load() }

        func erase() throws { try file.erase() }

        func commit(_ header: SealedHeader, alongWith work: () throws -> Void) throws {
            try file.commit(header, alongWith: work)
            if failsNext.update({ exchange(&$0, with: false) }) { throw MortiseError(.failed, "The disk failed.") }
        }
    }

    deinit { root.discard() }

    private var proof: Proof { Proof(with: "recovery", asking: Person(recoveryKey)) }

    private var file: HeaderFile { HeaderFile(at: root["app"].path + "/header") }

    private func start(in store: (any HeaderStore)? = nil) throws -> UnlockEngine {
        var engine: UnlockEngine?
        // A child process that another test is starting shares the last engine's file lock until it has begun.
        try waitUntil {
            engine = try? UnlockEngine(
                header: store ?? file, factors: Registry([Password(), RecoveryKey(), key]),
                deviceKey: SoftwareDeviceKey(folder: root["device"].path), payload: payload)
            return engine != nil
        }
        return try #require(engine)
    }

    private func provision(_ engine: UnlockEngine) throws -> UnlockedKeys {
        let person = Person(password)
        let keys = try engine.provision(policy: .cheap(), asking: person)
        recoveryKey = try #require(person.given.first)
        return keys
    }

    @Test func aNamedKeyOutlivesRestartsRotationsAndTheDeviceKey() throws {
        let first = try provision(start()).key(named: "database")
        #expect(first.count == 32)
        do {
            let engine = try start()
            try engine.addFactor("key", proof: proof, asking: Person())
            try engine.changeBaseline(proof: proof, asking: Person(newPassword))
            let keys = try engine.unlock(with: "key", asking: Person())
            #expect(try keys.key(named: "database").matches(first))
            #expect(try !keys.key(named: "other").matches(first))
            engine.lock()
            #expect(throws: MortiseError.locked) { try keys.key(named: "database") }
        }
        root["device"].discard()
        let engine = try start()
        #expect(engine.status().state == .unavailable)
        let keys = try engine.recover(keyFrom: Person(recoveryKey), asking: Person(password))
        #expect(try keys.key(named: "database").matches(first))
    }

    @Test func aHugeHeaderFileIsNotReadWhole() throws {
        _ = try provision(start())
        #expect(truncate(root["app"].path + "/header", 1 << 40) == 0)
        #expect(throws: MortiseError.self) { try file.load() }
    }

    @Test func rule36_eachLifetimeHasItsOwnKeysAndOnlySessionKeysOutliveAScreenLock() throws {
        let engine = try start()
        let unlocked = try provision(engine).key(named: "database")
        let session = try engine.sessionKey(named: "database")
        engine.lockScreen()
        #expect(engine.status().state == .locked && engine.status().holdsSessionKeys)
        #expect(try engine.sessionKey(named: "database").matches(session))

        let fresh = try engine.freshKey(named: "database", asking: Person(password))
        #expect(engine.status().state == .locked)
        #expect(!fresh.matches(session) && !fresh.matches(unlocked) && !session.matches(unlocked))
        engine.lock()
        #expect(throws: MortiseError.locked) { try engine.sessionKey(named: "database") }

        try engine.rotate(proof: proof)
        try engine.unlock(asking: Person(password))
        #expect(try engine.sessionKey(named: "database").matches(session))
        #expect(try engine.freshKey(named: "database", asking: Person(password)).matches(fresh))
        try engine.destroy()
        #expect(throws: MortiseError.locked) { try engine.sessionKey(named: "database") }
    }

    @Test func anOlderCopyOfTheHeaderGivesTheSameKeys() throws {
        let engine = try start()
        let keys = try provision(engine)
        let older = try root["app"].read("header")
        let first = try keys.key(named: "database")
        try engine.rotate(proof: proof)
        try root["app"].write(older, to: "header")
        #expect(try engine.unlock(asking: Person(password)).key(named: "database").matches(first))
    }

    @Test func aPolicyEqualsItselfAfterItIsStored() throws {
        let engine = try start()
        try engine.provision(policy: .cheap(), asking: Person(password))
        #expect(try engine.policy() == .cheap())
        #expect(try Policy(json: Policy().json.utf8) == Policy())
        #expect(try engine.policy() != .cheap(singleSignOn))
    }

    @Test func anAppIsToldWhatHappenedButNoCommandToType() throws {
        let engine = try start()
        _ = try provision(engine)
        try engine.addFactor("key", proof: proof, asking: Person())
        root["device"].discard()
        let person = Person(newPassword)
        try engine.recover(keyFrom: Person(recoveryKey), asking: person)
        #expect(person.wasTold("an old copy") && !person.wasTold("mortise "))
    }

    @Test func eachFailureHasItsCause() throws {
        func cause(of body: () throws -> Any) -> MortiseError.Cause? {
            do { _ = try body() } catch { return (error as? MortiseError)?.cause }
            return nil
        }
        let engine = try start()
        #expect(cause(of: engine.unlocked) == .noVault)
        _ = try provision(engine)
        try engine.addFactor("key", proof: proof, asking: Person())
        engine.lock()
        #expect(cause(of: engine.unlocked) == .locked)
        #expect(cause { try engine.unlock(asking: Person("a guess")) } == .wrongGuess("password", triesLeft: nil))
        key[1] = .absent
        #expect(cause { try engine.unlock(with: "key", asking: Person()) } == .factorAbsent("key"))
        key[1] = .failing(.invalidated)
        #expect(cause { try engine.unlock(with: "key", asking: Person()) } == .factorInvalidated("key"))
        root["device"].discard()
        #expect(cause { try engine.unlock(asking: Person(password)) } == .deviceKeyLost)
    }

    @Test func aPayloadFollowsEachRotationAndCanStopOne() throws {
        let engine = try start()
        let keys = try provision(engine)
        let first = try keys.payloadKey()
        payload.pages.value = [first.id: "Sow the beans."]
        payload.isFailing.value = true
        #expect(throws: MortiseError.self) { try engine.rotate(proof: proof) }
        #expect(try keys.payloadKey().secret.matches(first.secret))

        payload.isFailing.value = false
        try engine.rotate(proof: proof)
        let second = try keys.payloadKey()
        #expect(!second.secret.matches(first.secret) && payload.pages.value[second.id] == "Sow the beans.")
    }

    @Test func aCommitThatFailsAfterTakingEffectLosesNoKey() throws {
        let store = UnsureFile(file: file)
        let engine = try start(in: store)
        let first = try provision(engine).key(named: "database")
        store.failsNext.value = true
        #expect(throws: MortiseError.self) { try engine.addFactor("key", proof: proof, asking: Person()) }
        #expect(key.forgotten.value.isEmpty)
        #expect(try engine.unlock(with: "key", asking: Person()).key(named: "database").matches(first))
    }

    @Test func aSecondEngineIsRefusedAndDestroyingLeavesOnlyTheLock() throws {
        let engine = try start()
        _ = try provision(engine)
        #expect(throws: MortiseError.self) {
            try UnlockEngine(header: file, factors: Registry([]), deviceKey: SoftwareDeviceKey(folder: root.path))
        }
        try engine.destroy()
        #expect(engine.status().state == .unenrolled)
        #expect(root["app"].names == ["header.lock"] && root["device"].names.isEmpty)
    }

    @Test func aDamagedFileIsReportedAndNeverReplaced() throws {
        _ = try provision(start())
        try Files.replace(root["app"].path + "/header", with: Secret(copying: [1, 0, 0]))
        let engine = try start()
        #expect(engine.status().state == .unavailable)
        #expect(throws: MortiseError.self) { try self.provision(engine) }
        #expect(try Files.size(of: root["app"].path + "/header") == 3)
    }
}
