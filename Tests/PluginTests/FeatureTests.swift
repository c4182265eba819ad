import Glibc
import MortiseCore
import MortisePlugin
import Synchronization
import Testing

/// A token that rolls its challenge, waits for an approval and takes a one-time code, with at most one fault.
private final class Rolling: StatefulFactor {
    enum Fault {
        case forgetsItsOldState
        case promisesAnotherSecret
        case givesNoNewState
        case breaksWhenStopped
        case claimsToNeedNobody
    }

    let kind: Kind = "rolling"
    let strength = Strength.strong
    private let fault: Fault?
    private let secrets = Mutex<[[UInt8]: Secret]>([:])

    init(_ fault: Fault? = nil) { self.fault = fault }

    var needsPerson: Bool { fault != .claimsToNeedNobody }

    func enroll(_ request: EnrollmentRequest) throws -> (secret: Secret, state: [UInt8]) {
        guard request.existingStates.isEmpty else { throw FactorError(.unsuitable, "It is enrolled already.") }
        return next()
    }

    func derive(_ request: DerivationRequest) throws -> Derivation {
        guard let secret = secrets.withLock({ $0[request.state] }) else { throw FactorError(.broken, "No such state.") }
        request.conversation.show(link: "https://phone.example/approve")
        for _ in 1...10 where !request.conversation.isCancelled { usleep(20_000) }
        if request.conversation.isCancelled, fault == .breaksWhenStopped { secrets.withLock { $0 = [:] } }
        _ = try request.conversation.ask(Prompt(oneTime: "Code"))
        if fault == .forgetsItsOldState { secrets.withLock { $0 = [:] } }
        let (newSecret, newState) = next()
        return Derivation(
            secret: secret, newState: fault == .givesNoNewState ? nil : newState,
            newSecret: fault == .promisesAnotherSecret ? .random() : newSecret)
    }

    private func next() -> (secret: Secret, state: [UInt8]) {
        let made = (secret: Secret.random(), state: Secret.random(count: 8).withExposedBytes { Array($0) })
        secrets.withLock { $0[made.state] = made.secret }
        return made
    }
}

@Suite struct FeatureTests {
    @Test func aGoodRollingFactorPassesAndIsAskedForEachCode() throws {
        let person = Person()
        let findings = try Conformance(asking: person).check(Rolling())
        #expect(findings.filter { $0.verdict != .passed }.map(\.check) == ["wrong secret"])
        #expect(Set(findings.map(\.check)).isSuperset(of: ["new state", "termination", "one enrolment per device"]))
        #expect(person.prompts == Array(repeating: "Code", count: 5))
    }

    @Test(arguments: [
        (Rolling.Fault.forgetsItsOldState, "new state"), (.promisesAnotherSecret, "new state"),
        (.givesNoNewState, "new state"),
        (.breaksWhenStopped, "termination"), (.claimsToNeedNobody, "presence"),
    ])
    fileprivate func aFaultFailsItsOwnCheck(fault: Rolling.Fault, check: String) throws {
        let findings = try Conformance(asking: Person()).check(Rolling(fault))
        #expect(findings.filter { $0.verdict == .failed }.map(\.check) == [check])
    }

    @Test func aTraceHasEveryLineAndNoSecret() throws {
        var lines: [String] = []
        var kit = Conformance(asking: Person())
        kit.trace = { lines.append($0) }
        _ = try kit.check(Rolling())
        #expect(lines.contains("  plugin: ask-once Q29kZQ==  (Code)"))
        for verb in ["plugin: secret", "plugin: new-secret", "host:   answer"] {
            #expect(Set(lines.filter { $0.hasPrefix("  \(verb) ") }) == ["  \(verb) ********"])
        }
    }
}
