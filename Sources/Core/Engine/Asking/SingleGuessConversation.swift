/// Limits a guessable factor to one guess. Otherwise a factor could check an answer itself and ask again, with no try
/// counted.
///
/// An empty answer is no guess: Enter alone is how a person skips to the next way.
final class SingleGuessConversation: ForwardingConversation {
    let host: any Conversation
    private let noun: String
    private var asked: [Prompt] = []

    init(at factor: any Factor, asking person: any Conversation) {
        noun = factor.noun
        host = person
    }

    func ask(_ prompt: Prompt) throws -> Secret {
        guard !prompt.isSecret || !asked.contains(prompt) else { throw FactorError(.rejected, "Wrong \(noun).") }
        asked.append(prompt)
        let answer = try host.ask(prompt)
        guard answer.count > 0 || !prompt.isSecret else {
            throw FactorError(.badInput, "No \(noun) was given.", advice: "Try again with it.")
        }
        return answer
    }
}
