import MortiseEngine

/// The kit's conversation. It asks the person each prompt once, and replays the answer afterwards.
final class RememberedAnswers: Conversation {
    enum AnswerStyle {
        case right
        /// The first hidden prompt gets a wrong answer, and any later one is cancelled.
        case wrong
        case withheld
    }

    private let person: any Conversation
    private var known: [(prompt: Prompt, answer: Secret)] = []
    /// The known answers that the current operation has not used yet.
    private var unused: [(prompt: Prompt, answer: Secret)] = []
    private var style = AnswerStyle.right

    init(_ person: any Conversation) { self.person = person }

    func begin(_ style: AnswerStyle) {
        self.style = style
        unused = known
    }

    var isCancelled: Bool { person.isCancelled }

    /// Messages are dropped in runs that test cancelling or a damaged state, since the person should not act on them.
    func say(_ text: String) { if style != .withheld { person.say(text) } }

    func ask(_ prompt: Prompt) throws -> Secret {
        guard style != .withheld else { throw AnswerWithheld() }
        let answer = try unused.firstIndex { $0.prompt == prompt }.map { unused.remove(at: $0).answer } ?? learn(prompt)
        guard style == .wrong, prompt.isSecret else { return answer }
        style = .withheld
        // The wrong answer is all digits and as long as the right one, so that it reaches the device's own check.
        return answer.withExposedBytes { right in
            Secret(
                copying: [UInt8](
                    repeating: UInt8(ascii: right.first == UInt8(ascii: "7") ? "3" : "7"), count: max(right.count, 1)))
        }
    }

    /// Asks a new prompt. If a script has run out of input and gave only one answer to such prompts, that is reused.
    private func learn(_ prompt: Prompt) throws -> Secret {
        let answer: Secret
        do { answer = try person.ask(prompt) } catch let error as MortiseError where error.code == .inputNeeded {
            let alike = known.filter { $0.prompt.isSecret == prompt.isSecret }.map(\.answer)
            guard let only = alike.first, alike.allSatisfy(only.matches) else { throw error }
            answer = only
        }
        known.append((prompt, answer))
        return answer
    }

    func handOver(_ secret: Secret, named name: String) throws { try person.handOver(secret, named: name) }
}
