@testable import MortiseCore
@testable import MortiseEngine
@testable import MortiseStore

/// A conversation that answers from a script, and records all that it is asked, told and given.
final class Person: Conversation {
    static let backsOut = MortiseError(.cancelled, "Cancelled.")

    var isInteractive = false
    var isCancelled = false
    /// What happens while the first prompt waits.
    var meanwhile: (() throws -> Void)?
    /// What happens while something is being written out.
    var onHandOver: () throws -> Void = {}
    /// What happens once they have been told something.
    var onSay: () -> Void = {}

    private(set) var prompts: [String] = []
    private(set) var asked: [Prompt] = []
    private(set) var told: [String] = []
    private(set) var given: [String] = []
    private var answers: [Secret]

    init(_ answers: String..., interactive: Bool = false, meanwhile: (() throws -> Void)? = nil) {
        self.answers = answers.map { Secret($0) }
        isInteractive = interactive
        self.meanwhile = meanwhile
    }

    init(bytes: [UInt8]) { answers = [Secret(copying: bytes)] }

    func wasTold(_ words: String) -> Bool { told.contains { $0.contains(words) } }

    func say(_ text: String) {
        told.append(text)
        onSay()
    }

    func ask(_ prompt: Prompt) throws -> Secret {
        prompts.append(prompt.text)
        asked.append(prompt)
        try meanwhile.take()?()
        guard !answers.isEmpty else { throw MortiseError(.inputNeeded, "There is nobody to ask.") }
        return answers.removeFirst()
    }

    func handOver(_ secret: Secret, named name: String) throws {
        try onHandOver()
        given.append(secret.text)
    }
}

extension Person: LoginConversation {
    func shouldGoOn(after failure: MortiseError) -> Bool { true }
}
