/// A question for the person.
public struct Prompt: Equatable, Sendable {
    /// What an answer, or a factor's secret, is wanted for.
    @nonexhaustive(warn) public enum Purpose: String, Sendable {
        /// To enrol a factor.
        case enroll
        /// To test a new enrolment before it is stored.
        case test
        /// To unlock, recover or release a key.
        case unlock
        /// To allow a change to the vault.
        case proof
        /// To log in to the machine.
        case login
        /// To sign in to a managed vault's authority.
        case signIn = "sign-in"
    }

    /// What is asked for, without closing punctuation: "Password".
    public let text: String

    /// Whether the answer must be hidden as it is typed.
    public let isSecret: Bool

    /// Whether the answer works only once, as a one-time code does. It must never be remembered or replayed.
    public private(set) var isOneTime = false

    /// The answers to pick from, if there are only a few. ``Conversation/choose(_:from:)`` makes such a prompt.
    public private(set) var choices: [String] = []

    /// The kind of factor that will get the answer, or nil in a sign-in. The vault sets it, so no factor can fake it.
    public var kind: Kind?

    /// What the answer is for. The vault sets it.
    public var purpose = Purpose.unlock

    /// Makes a prompt, hidden unless `isSecret` is false.
    public init(_ text: String, isSecret: Bool = true) {
        self.text = text
        self.isSecret = isSecret
    }

    /// Makes a hidden prompt whose answer is never replayed.
    public init(oneTime text: String) {
        self.init(text)
        isOneTime = true
    }

    /// Makes a prompt for one of a few answers.
    public init(_ text: String, choices: [String]) {
        self.init(text, isSecret: false)
        self.choices = choices
    }

    /// The index of the choice that `answer` gives, by its text or else by its number from 1.
    public func choice(named answer: Secret) -> Int? {
        let text = answer.withExposedBytes { String(decoding: $0, as: UTF8.self) }
        return choices.firstIndex(of: text) ?? choices.firstIndex { $0.lowercased() == text.lowercased() }
            ?? choices.indices.first { String($0 + 1) == text }
    }

    /// The same prompt in other words.
    public func reworded(_ text: String) -> Prompt {
        var prompt = Prompt(text, isSecret: isSecret)
        prompt.isOneTime = isOneTime
        prompt.choices = choices
        prompt.kind = kind
        prompt.purpose = purpose
        return prompt
    }

    /// Whether both ask the same question, whoever asks it and why.
    public static func == (one: Prompt, other: Prompt) -> Bool {
        one.text == other.text && one.isSecret == other.isSecret && one.isOneTime == other.isOneTime
            && one.choices == other.choices
    }
}
