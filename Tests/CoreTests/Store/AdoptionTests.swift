import Testing

@testable import MortiseCore
@testable import MortiseEngine
@testable import MortisePolicy
@testable import MortiseStore

@Suite struct AdoptionTests {
    private let (source, target): (Bench, Bench)

    init() throws {
        source = try Bench(.withPIN)
        target = try Bench(.empty)
        try source.add("key")
        target.recoveryKey = source.recoveryKey
    }

    private func move(meanwhile: () throws -> Void = {}) throws {
        var ticket = Secret("")
        var stream = ArraySlice<UInt8>()
        try source.vault.mover.surrender(proof: Proof(asking: Person(password))) {
            ticket = $0
        } to: {
            stream += $0
        } confirm: {
            try meanwhile()
            try target.vault.mover.adopt(ticket: ticket, on: .software, leavingHardware: false, asking: Person()) {
                count in
                defer { stream = stream.dropFirst(count) }
                return Array(stream.prefix(count))
            }
        }
    }

    @Test func rule22_strongFactorsComeAlongUntiedAndAreNotForgotten() throws {
        _ = try source.vault.ties.tieEnrollments(to: Account(name: "alice", uid: 1000))
        try source.add("quiz", typing: "answer")
        let keyID = try source.keyID
        try move()
        #expect(try source.traces == [] && source.key.forgotten.value == [] && source.quiz.forgotten.value == [1])
        #expect(try target.kinds == ["password", "recovery", "key"] && !target.status(of: "key").vouchesForLogin)
        #expect(try target.keyID != keyID)
        for (way, secret) in [("password", password), ("key", nil), ("recovery", nil)] {
            target.expectOpens(with: way, typing: secret)
        }
    }

    @Test func nothingCanBeWrittenThatWouldBeLeftBehind() throws {
        try source.open()
        try move {
            expectFailure(.inputNeeded) { try source.put("late", "value") }
            expectFailure(.unavailable, "being moved") { try source.open() }
        }
    }

    @Test func aVaultThatDoesNotArriveStaysWhole() throws {
        target.device.failing.value = [.setAnchor]
        expectFailure(.unavailable, "busy") { try move() }
        #expect(try target.traces == [] && target.key.forgotten.value == [])
        try source.unlock("pin", typing: pin)
        #expect(try source.get("mail") == "hunter2")
    }

    @Test func rule8_aDamagedRecordStopsTheMove() throws {
        try source.damage("value", of: "fields")
        expectFailure(.damaged, "\"mail\"") { try move() }
        #expect(try source.state == .locked && target.state == .unenrolled)
    }

    @Test func rule10_aMainWayThatIsNotInstalledThereStopsTheMove() throws {
        try source.setPolicy(.cheap(keyAndPassword))
        target.uninstalled = ["key"]
        expectFailure(.unavailable, "installed") { try move() }
        source.expectOpens(with: "key+password", typing: password)
    }
}
