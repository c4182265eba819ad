import MortiseCore
import MortisePlugin
import Testing

/// The kit, called in process. No `Factor` can fail "unknown lines" or "forget", since `serve` sees to both.
@Suite struct ConformanceTests {
    private static let faults: [(Token.Fault, [String])] = [
        (.hasNoTitle, ["describe"]),
        (.cannotEnroll, ["enroll"]),
        (.hasShortKey, ["secret length"]),
        (.keepsKeyInState, ["private secret"]),
        (.saysThePIN, ["private secret"]),
        (.drifts, ["stable secret"]),
        (.failsProbe, ["quiet probe"]),
        (.asksAgainAfterCancel, ["cancel"]),
        (.takesAnyPIN, ["wrong secret"]),
        (.invalidatesOnAMiss, ["wrong secret"]),
        (.hangsOnDamagedState, ["damaged state", "no hang"]),
        (.hangsInForget, ["no hang"]),
        (.hasOneKey, ["unique secret"]),
        (.hangsInDerive, ["no hang"]),
    ]

    private let person = Person()

    @Test func aGoodStrongFactorPassesEveryCheck() throws {
        #expect(
            try check(Token()).named(.passed) == [
                "describe", "enroll", "well-formed lines", "secret length", "private secret", "stable secret",
                "unknown lines",
                "quiet probe", "cancel", "wrong secret", "damaged state", "forget", "unique secret", "no hang",
            ])
    }

    @Test func aGoodGuessableFactorNeedsNoLongOrUniqueSecret() throws {
        let findings = try check(Phrase())
        #expect(findings.named(.failed) == [])
        #expect(findings.named(.skipped) == ["unique secret"])
    }

    @Test(arguments: faults) func aFaultFailsItsOwnCheckWithAMend(fault: Token.Fault, checks: [String]) throws {
        let token = Token(fault)
        defer { token.release() }
        let findings = try check(token, expectingAHang: fault.isHang)
        #expect(findings.named(.failed) == checks)
        #expect(findings.filter { $0.mend?.isEmpty == false }.map(\.check) == checks)
    }

    @Test func noAnswerIsWrongUnlessThatIsAskedFor() throws {
        let findings = try Conformance(asking: person).check(Token(.invalidatesOnAMiss))
        #expect(findings.named(.failed) == [])
        #expect(findings.named(.skipped) == ["wrong secret", "one enrolment per device"])
    }

    @Test func thePersonIsAskedOnceAndNoEnrollmentIsLeft() throws {
        let token = Token()
        _ = try check(token)
        #expect(person.prompts == ["PIN"])
        #expect(token.slotsInUse == 0)
    }

    private func check(_ factor: some Factor, expectingAHang: Bool = false) throws -> [Conformance.Finding] {
        var kit = Conformance(asking: person)
        kit.triesWrongSecret = true
        if expectingAHang { kit.silenceLimit = .seconds(1) }
        return try kit.check(factor)
    }
}

extension [Conformance.Finding] {
    fileprivate func named(_ verdict: Conformance.Finding.Verdict) -> [String] {
        filter { $0.verdict == verdict }.map(\.check)
    }
}
