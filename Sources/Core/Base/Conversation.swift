/// How factors talk to the person. The host supplies one: a terminal, PAM, a script or a dialog.
public protocol Conversation {
    /// Whether a person is answering, who can repeat a new secret or try another way. A script is not.
    var isInteractive: Bool { get }

    /// Whether to give up. A factor that waits for a device checks this several times a second.
    var isCancelled: Bool { get }

    /// Shows a sentence that needs no answer.
    func say(_ text: String)

    /// Shows a web address that the person should open, whole.
    func show(link: String)

    /// Shows text as a QR code, for the person to scan.
    func show(qrCode text: String)

    /// Returns the answer to `prompt`, without a line ending. ``Prompt/kind`` says which factor will get it.
    ///
    /// Throws a ``MortiseError`` with the code `cancelled` when the person backs out, or `inputNeeded` when
    /// there is nobody to ask. A factor lets either pass.
    func ask(_ prompt: Prompt) throws -> Secret

    /// Gives the person printable text that they must keep, such as a recovery key.
    ///
    /// Returns only once it is written out. If it throws, the enrolment is not stored.
    func handOver(_ secret: Secret, named name: String) throws
}

extension Conversation {
    /// By default a person is answering.
    public var isInteractive: Bool { true }

    /// By default only a prompt can be cancelled.
    public var isCancelled: Bool { false }

    /// By default it is said.
    public func show(link: String) { say(link) }

    /// By default its text is said.
    public func show(qrCode text: String) { say(text) }

    /// Has the person pick one of `choices`, by its text or its number from 1. Returns its index.
    ///
    /// A person gets three goes, and a script one. After that it throws `badInput`.
    public func choose(_ question: String, from choices: [String]) throws -> Int {
        let prompt = Prompt(question, choices: choices)
        let mistake = "The answer must be one of these, or its number: \(choices.joined(separator: ", "))."
        for go in 1...(isInteractive ? 3 : 1) {
            if go > 1 { say(mistake) }
            if let index = try prompt.choice(named: ask(prompt)) { return index }
        }
        throw MortiseError(.badInput, mistake, remedy: .retry)
    }
}
