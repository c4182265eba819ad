/// A conversation that answers every prompt with a password that the host already has.
package struct KnownPassword: Conversation {
    private let password: Secret
    private let tell: @Sendable (String) -> Void
    private let isGone: @Sendable () -> Bool

    package init(
        password: Secret, tell: @escaping @Sendable (String) -> Void = { _ in },
        isGone: @escaping @Sendable () -> Bool = { false }
    ) {
        self.password = password
        self.tell = tell
        self.isGone = isGone
    }

    package var isInteractive: Bool { false }

    package var isCancelled: Bool { isGone() }

    package func say(_ text: String) { tell(text) }

    package func ask(_ prompt: Prompt) -> Secret { password }

    package func handOver(_ secret: Secret, named name: String) throws {
        throw MortiseError(.inputNeeded, "There is nobody to hand it to.")
    }
}
