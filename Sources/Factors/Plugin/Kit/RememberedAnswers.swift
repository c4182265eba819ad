@_spi(System) import MortiseEngine

/// The kit's conversation. It asks the person each prompt once, and replays the answer to that prompt afterwards.
final class RememberedAnswers: ForwardingConversation {
    enum AnswerStyle {
        case right
        /// The first hidden prompt gets a wrong answer, and any later one is cancelled.
        case wrong
        case withheld
    }

    let host: any Conversation
    var strength = Strength.strong
    private var known = GivenAnswers()
    /// The known answers that the current operation has not used yet.
    private var unused = GivenAnswers()
    private var style = AnswerStyle.right
    private var purpose = Prompt.Purpose.test

    init(_ person: any Conversation) { host = person }

    func begin(_ operation: Operation, answering style: AnswerStyle) {
        self.style = style
        purpose = operation == .enroll ? .enroll : .test
        unused = known
    }

    // Messages are dropped in runs that test cancelling or a damaged state, since the person should not act on them.
    func say(_ text: String) { if style != .withheld { host.say(text) } }

    func show(link: String) { if style != .withheld { host.show(link: link) } }

    func show(qrCode text: String) { if style != .withheld { host.show(qrCode: text) } }

    func ask(_ prompt: Prompt) throws -> Secret {
        guard style != .withheld else { throw AnswerWithheld() }
        guard style == .wrong, prompt.isSecret else { return try rightAnswer(to: prompt) }
        style = .withheld
        // The wrong answer is all digits and as long as the right one, so that it reaches the device's own check.
        return try (prompt.isOneTime ? Secret(copying: "000000".utf8) : rightAnswer(to: prompt)).withExposedBytes {
            right in
            Secret(
                copying: [UInt8](
                    repeating: UInt8(ascii: right.first == UInt8(ascii: "7") ? "3" : "7"), count: max(right.count, 1)))
        }
    }

    private func rightAnswer(to prompt: Prompt) throws -> Secret {
        if let answer = unused.take(for: prompt) { return answer }
        var stated = prompt
        stated.purpose = purpose
        let answer: Secret
        do { answer = try host.ask(stated) } catch let error as MortiseError where error.code == .inputNeeded {
            // A script has run out of lines.
            guard strength == .guessable, let only = known.onlySecret(for: prompt) else { throw error }
            answer = only
        }
        // A choice that was mistyped is asked again, and only the answer that counts is kept.
        if prompt.choices.isEmpty || prompt.choice(named: answer) != nil { known.add(answer, to: prompt) }
        return answer
    }
}
