/// A conversation with nobody, whose one answer is already known.
struct KnownPassword: Conversation {
    let password: Secret
    var tell: @Sendable (String) -> Void = { _ in }
    var isGone: @Sendable () -> Bool = { false }

    var isInteractive: Bool { false }

    var isCancelled: Bool { isGone() }

    func say(_ text: String) { tell(text) }

    func ask(_ prompt: Prompt) -> Secret { password }

    func handOver(_ secret: Secret, named name: String) throws {
        throw MortiseError(.inputNeeded, "There is nobody to hand it to.")
    }
}
