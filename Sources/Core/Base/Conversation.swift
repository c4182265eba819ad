/// How factors talk to the person. The host supplies one: a terminal, PAM, a script or a dialog.
public protocol Conversation {
    /// Whether a person is answering, who can repeat a new secret or try another way. A script is not.
    var isInteractive: Bool { get }

    /// Whether to give up. A factor that waits for a device checks this several times a second.
    var isCancelled: Bool { get }

    /// Shows a sentence that needs no answer.
    func say(_ text: String)

    /// Returns the answer to `prompt`, without a line ending.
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
}

/// A question for the person.
public struct Prompt: Equatable, Sendable {
    /// What is asked for, without closing punctuation: "Password".
    public let text: String

    /// Whether the answer must be hidden as it is typed.
    public let isSecret: Bool

    /// The kind of factor that asks, at a login.
    package var kind: Kind?

    /// Makes a prompt, hidden unless `isSecret` is false.
    public init(_ text: String, isSecret: Bool = true) {
        self.text = text
        self.isSecret = isSecret
    }
}
