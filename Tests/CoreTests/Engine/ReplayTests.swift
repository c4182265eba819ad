import Testing

@testable import MortiseCore
@testable import MortiseEngine
@testable import MortisePolicy

/// A factor that asks one list of questions to enrol and another to derive, and notes the answers to the second.
private final class Interviewer: Factor {
    let kind: Kind = "card"
    let strength: Strength
    let handsOver = Shared<String?>(nil)
    let heard = Shared<[String]>([])
    private let enrolling: [Prompt]
    private let deriving: [Prompt]

    init(_ strength: Strength = .strong, enrolling: [Prompt], deriving: [Prompt]) {
        self.strength = strength
        self.enrolling = enrolling
        self.deriving = deriving
    }

    func enroll(_ request: EnrollmentRequest) throws -> (secret: Secret, state: [UInt8]) {
        for prompt in enrolling { _ = try request.conversation.ask(prompt) }
        if let code = handsOver.value { try request.conversation.handOver(Secret(code), named: "Backup code") }
        return (RollingToken.secret(of: []), [])
    }

    func derive(state: [UInt8], asking: any Conversation) throws -> Secret {
        for prompt in deriving {
            let answer = try asking.ask(prompt).text
            heard.update { $0.append(answer) }
        }
        return RollingToken.secret(of: [])
    }
}

@Suite struct ReplayTests {
    private let bench: Bench

    init() throws { bench = try Bench() }

    private func enroll(_ factor: Interviewer, asking person: Person) throws {
        bench.extraFactors = [factor]
        bench.stop()
        try bench.vault.addFactor("card", proof: bench.proof, asking: person)
    }

    @Test func anAnswerNeverGoesToAnotherPrompt() throws {
        let card = Interviewer(enrolling: [Prompt("Admin PIN")], deriving: [Prompt("User PIN")])
        expectFailure(.inputNeeded) { try enroll(card, asking: Person("admin")) }
        #expect(card.heard.value == [])
        try enroll(card, asking: Person("admin", "user"))
        #expect(card.heard.value == ["user"])
    }

    @Test func aOneTimeCodeIsAskedForEachTime() throws {
        let card = Interviewer(
            enrolling: [Prompt("PIN"), Prompt(oneTime: "Code")], deriving: [Prompt(oneTime: "Code"), Prompt("PIN")])
        try enroll(card, asking: Person("1234", "first", "second"))
        #expect(card.heard.value == ["second", "1234"])
    }

    @Test func aNewSecretAnswersThePromptForThatSecret() throws {
        let card = Interviewer(enrolling: [Prompt("Old PIN"), Prompt("New PIN")], deriving: [Prompt("PIN")])
        try enroll(card, asking: Person("old", "new"))
        #expect(card.heard.value == ["new"])
    }

    @Test func aGuessableFactorsLeftoverAnswerGoesToNoOtherPrompt() throws {
        let card = Interviewer(
            .guessable, enrolling: [Prompt("PIN"), Prompt("Admin PIN")], deriving: [Prompt("PIN"), Prompt("Card code")])
        try enroll(card, asking: Person("pin", "admin", "code"))
        #expect(card.heard.value == ["pin", "code"])
    }

    @Test func whatWasHandedOverAnswersOnePromptSinceThePersonHasNotSeenIt() throws {
        let card = Interviewer(enrolling: [], deriving: [Prompt("Code"), Prompt("PIN")])
        card.handsOver.value = "secret"
        try enroll(card, asking: Person("pin"))
        #expect(card.heard.value == ["secret", "pin"])
    }

    @Test(arguments: ["PIN", "New PIN"]) func aPromptThatHadTwoAnswersIsAskedAgain(second: String) throws {
        let card = Interviewer(enrolling: [Prompt("PIN"), Prompt(second)], deriving: [Prompt("PIN")])
        try enroll(card, asking: Person("typo", "right", "again"))
        #expect(card.heard.value == ["again"])
    }

    @Test func aGuessableFactorsOnlyAnswerIsItsSecretUnderAnyName() throws {
        let card = Interviewer(.guessable, enrolling: [Prompt("Choose a phrase")], deriving: [Prompt("Your phrase")])
        try enroll(card, asking: Person("open sesame"))
        #expect(card.heard.value == ["open sesame"])
    }

    @Test func eachPromptSaysWhoAsksAndWhyWhateverTheFactorClaims() throws {
        var posing = Prompt("Password")
        posing.kind = "password"
        let person = Person("a", "b", "c", password)
        try enroll(Interviewer(enrolling: [Prompt("Setup")], deriving: [posing]), asking: person)
        try bench.vault.unlock(with: "card", asking: person)
        try bench.vault.rotate(proof: Proof(asking: person))
        #expect(person.asked.map(\.kind) == ["card", "card", "card", "password"])
        #expect(person.asked.map(\.purpose) == [.enroll, .test, .unlock, .proof])
    }

    @Test func aChoiceTakesItsTextOrItsNumberAndAPersonGetsThreeGoes() throws {
        let choices = ["Work", "1", "Home"]
        #expect(try ["home", "3", "1"].map { try Person($0).choose("Phone", from: choices) } == [2, 2, 1])
        #expect(try Person("x", "4", "Work", interactive: true).choose("Phone", from: choices) == 0)
        expectFailure(.badInput, "Work, 1, Home") { try Person("x", "Work").choose("Phone", from: choices) }
    }
}
