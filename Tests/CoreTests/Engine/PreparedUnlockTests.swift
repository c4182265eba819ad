import MortiseFactors
import Testing

@testable import MortiseCore
@testable import MortiseEngine
@testable import MortisePolicy
@testable import MortiseStore

/// A strong factor that chooses among its enrolments itself. They are numbered from 1.
private final class Chooser: Factor {
    let kind: Kind = "key"
    let strength = Strength.strong
    let requests = Shared<[(labels: [String], isNeeded: Bool)]>([])
    let isAbsent = Shared(false)
    /// The place that it answers with, and the enrolment whose secret it gives.
    let choice = Shared<Result<(index: Int, number: UInt8), FactorError>>(.success((0, 1)))
    let plain = FakeFactor("key", .strong)

    func enroll(_ request: EnrollmentRequest) throws -> (secret: Secret, state: [UInt8]) { try plain.enroll(request) }

    func derive(state: [UInt8], asking: any Conversation) throws -> Secret {
        try plain.derive(state: state, asking: asking)
    }

    func prepare(_ request: UnlockRequest) throws -> PreparedUnlock? {
        requests.update { [seen = (request.enrollments.map(\.label), request.isNeeded)] in $0.append(seen) }
        if isAbsent.value { throw FactorError(.absent, "No key is here.") }
        return { [self] in try choice.value.map { ($0.index, plain.secret($0.number)) }.get() }
    }
}

@Suite struct PreparedUnlockTests {
    private let bench: Bench
    private let key = Chooser()
    private let vault: Vault

    init() throws {
        bench = try Bench()
        let factors = try Registry([Password(), RecoveryKey(), key])
        vault = try Vault(at: bench.root["other"].path, factors: factors, deviceKey: bench.device)
        try vault.provision(policy: .cheap(), asking: Person(password))
        for label in ["daily", "spare"] { try add(label) }
        key.plain.derived.value = []
    }

    private func add(_ label: String) throws {
        try vault.addFactor("key", label: label, proof: Proof(asking: Person(password)), asking: Person())
    }

    private var needs: [Bool] { key.requests.value.map(\.isNeeded) }

    @Test func theFactorIsAskedOnceAboutAllThatWereNamedAndAnyOpensTheVault() throws {
        key.choice.value = .success((1, 2))
        try vault.unlock(with: "key", asking: Person())
        try vault.unlock(asking: Person(interactive: true))
        key.choice.value = .success((0, 2))
        try vault.unlock(with: "spare", asking: Person())
        #expect(key.requests.value.map(\.labels) == [["daily", "spare"], ["daily", "spare"], ["spare"]])
        #expect(needs == [true, false, true] && key.plain.derived.value == [])
    }

    @Test func anAbsentOneIsPassedOverInSilenceUnlessItWasNamed() throws {
        let person = Person(password, interactive: true)
        key.isAbsent.value = true
        try vault.unlock(asking: person)
        #expect(person.told == [] && person.prompts == ["Password"])
        expectFailure(.unavailable, "No key is here") { try vault.unlock(with: "key", asking: Person()) }
    }

    @Test(arguments: [(#""key+password""#, true), (#""key+password", "password""#, false)])
    func theMainWayNeedsItOnlyIfNoOtherWayFollows(ways: String, isNeeded: Bool) throws {
        try vault.setPolicy(.cheap(#""unlockWith": [\#(ways)]"#), proof: Proof(asking: Person(password)))
        key.requests.value = []
        try vault.unlock(asking: Person(password, interactive: true))
        #expect(needs == [isNeeded])
    }

    @Test func rule22_aLoginIsOfferedAndAcceptsOnlyTiedEnrolments() throws {
        let account = Account(name: "alice", uid: 1000)
        _ = try vault.ties.tieEnrollments(to: account)
        try add("untied")
        func logIn() throws { _ = try vault.logins.logIn(to: account, ways: ["key"], asking: Person()) }
        try logIn()
        #expect(key.requests.value.map(\.labels) == [["daily", "spare"]] && needs == [false])
        key.choice.value = .success((0, 3))
        expectFailure(.wrongSecret) { try logIn() }
        for index in [2, -1] {
            key.choice.value = .success((index, 3))
            expectFailure(.unavailable, "not asked about") { try logIn() }
        }
    }

    @Test func rule16_noFailureOfAChoiceLosesAnEnrolment() throws {
        key.choice.value = .failure(FactorError(.invalidated, "Gone."))
        expectFailure(.unavailable, "Gone") { try vault.unlock(with: "key", asking: Person()) }
        #expect(vault.status().factors.allSatisfy { $0.state == .ready })
    }
}
