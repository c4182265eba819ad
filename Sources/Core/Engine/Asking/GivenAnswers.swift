/// The answers that a factor has been given, and the rule for giving one again.
///
/// An answer goes only to the question that it answered. Anything else could send a card the wrong one of its two PINs.
@_spi(System) public struct GivenAnswers {
    private var entries: [(prompt: Prompt, answer: Secret)] = []

    /// Starts with none.
    public init() {}

    /// Keeps an answer, unless it works only once.
    public mutating func add(_ answer: Secret, to prompt: Prompt) {
        if !prompt.isOneTime { entries.append((prompt, answer)) }
    }

    /// Takes out the answer to the same prompt, where "New PIN" counts as "PIN", in capitals or not.
    ///
    /// Nil if the prompt has had different answers, since one of them may have been a mistake, or an old PIN.
    public mutating func take(for prompt: Prompt) -> Secret? {
        let places = entries.indices.filter { Self.withoutNew(entries[$0].prompt) == Self.withoutNew(prompt) }
        guard let first = places.first, places.allSatisfy({ entries[$0].answer.matches(entries[first].answer) }) else {
            return nil
        }
        return entries.remove(at: first).answer
    }

    /// The only hidden answer, if there has been just one. For a guessable factor that must be its secret, whatever it
    /// now calls it.
    public func onlySecret(for prompt: Prompt) -> Secret? {
        let secrets = entries.filter(\.prompt.isSecret).map(\.answer)
        guard prompt.isSecret, !prompt.isOneTime, let first = secrets.first else { return nil }
        return secrets.allSatisfy(first.matches) ? first : nil
    }

    private static func withoutNew(_ prompt: Prompt) -> Prompt {
        prompt.reworded(prompt.text.lowercased().split(separator: " ").filter { $0 != "new" }.joined(separator: " "))
    }
}
