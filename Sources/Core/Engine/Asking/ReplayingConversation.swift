/// The conversation of one enrolment. It records the answers, and replays them to the test-unlock.
///
/// What the factor hands over is held back until the commit is next, so that nobody writes down a key for an
/// enrolment that then fails its test.
final class ReplayingConversation: ForwardingConversation {
    private(set) var host: any Conversation
    private(set) var hasAsked = false
    private var answers = GivenAnswers()
    /// Nil until the replay starts.
    private var unreplayed: GivenAnswers?
    private var isForGuessableFactor = false
    private var handOvers: [(secret: Secret, name: String)] = []

    init(_ host: any Conversation) { self.host = host }

    /// From now on, only a question that has no recorded answer goes to `host`.
    func startReplay(to strength: Strength, asking host: any Conversation) {
        self.host = host
        unreplayed = answers
        isForGuessableFactor = strength == .guessable
    }

    func ask(_ prompt: Prompt) throws -> Secret {
        guard unreplayed != nil else {
            let answer = try host.ask(prompt)
            keep(answer, answering: prompt)
            return answer
        }
        if let answer = unreplayed?.take(for: prompt) { return answer }
        // The person has not yet seen what was handed over, so they could not be asked for it.
        let isHeldBack = !handOvers.isEmpty && unreplayed?.onlySecret(for: prompt) != nil
        guard isForGuessableFactor || isHeldBack, let only = answers.onlySecret(for: prompt) else {
            return try host.ask(prompt)
        }
        if isHeldBack { unreplayed = GivenAnswers() }
        return only
    }

    func handOver(_ secret: Secret, named name: String) {
        handOvers.append((secret, name))
        keep(secret, answering: Prompt(name))
    }

    func keep(_ answer: Secret, answering prompt: Prompt) {
        hasAsked = true
        answers.add(answer, to: prompt)
    }

    func deliverHandOvers() throws {
        for (secret, name) in handOvers { try host.handOver(secret, named: name) }
    }
}
