/// The conversation of one enrolment. It records the answers, and replays them to the test-unlock.
///
/// What the factor hands over is held back until the commit is next, so that nobody writes down a key for an
/// enrolment that then fails its test.
final class ReplayingConversation: Conversation {
    let live: any Conversation
    private var answers: [(prompt: Prompt, answer: Secret)] = []
    private var handOvers: [(secret: Secret, name: String)] = []
    var isReplaying = false

    init(_ live: any Conversation) { self.live = live }

    var isInteractive: Bool { live.isInteractive }

    var hasAsked: Bool { !answers.isEmpty }

    var isCancelled: Bool { live.isCancelled }

    func say(_ text: String) { live.say(text) }

    func ask(_ prompt: Prompt) throws -> Secret {
        guard isReplaying else {
            let answer = try live.ask(prompt)
            keep(answer, answering: prompt)
            return answer
        }
        let index =
            answers.firstIndex { $0.prompt == prompt } ?? answers.firstIndex { $0.prompt.isSecret == prompt.isSecret }
        return try index.map { answers.remove(at: $0).answer } ?? live.ask(prompt)
    }

    func handOver(_ secret: Secret, named name: String) {
        handOvers.append((secret, name))
        keep(secret, answering: Prompt(name))
    }

    func keep(_ answer: Secret, answering prompt: Prompt) { answers.append((prompt, answer)) }

    func deliverHandOvers() throws {
        for (secret, name) in handOvers { try live.handOver(secret, named: name) }
    }
}
