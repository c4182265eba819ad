/// Wraps the host's conversation for a factor. It limits and normalises each typed secret, and throws once the vault
/// has been locked.
package struct GuardedConversation: Conversation {
    package let host: any Conversation
    package let lease: Lease
    /// The kind of factor that is asking. Nil when the engine itself is, in a sign-in.
    private var kind: Kind?
    private var purpose = Prompt.Purpose.signIn

    package init(host: any Conversation, lease: Lease) {
        self.host = host
        self.lease = lease
    }

    /// Whether the person is behind a PAM host, and so may not be the vault's owner at all.
    var isLogin: Bool { host is any LoginConversation }

    package func speaking(for kind: Kind, to purpose: Prompt.Purpose) -> GuardedConversation {
        var conversation = self
        conversation.kind = kind
        conversation.purpose = purpose
        return conversation
    }

    package var isInteractive: Bool { host.isInteractive }

    package var isCancelled: Bool { lease.isRevoked || host.isCancelled }

    /// Throws if a lock came, or the person gave up, while the vault was busy.
    package func check() throws {
        try lease.check()
        if host.isCancelled { throw MortiseError(.cancelled, "Cancelled.") }
    }

    package func say(_ text: String) { host.say(text) }

    package func show(link: String) { host.show(link: link) }

    package func show(qrCode text: String) { host.show(qrCode: text) }

    package func ask(_ prompt: Prompt) throws -> Secret {
        try lease.check()
        var prompt = prompt
        prompt.kind = kind
        prompt.purpose = purpose
        let answer = try host.ask(prompt)
        try lease.check()
        guard prompt.isSecret else { return answer }
        guard answer.count <= Limits.typedSecretBytes else {
            throw MortiseError(
                .badInput, "The secret is longer than \(Limits.typedSecretBytes) bytes.",
                remedy: .advice("Use a shorter one. A secret is never cut."))
        }
        guard let normalized = answer.normalized else {
            throw MortiseError(
                .badInput, "The secret is not UTF-8 text.",
                remedy: .advice("Set the terminal to UTF-8, or save the secret file as UTF-8."))
        }
        return normalized
    }

    package func handOver(_ secret: Secret, named name: String) throws {
        try lease.check()
        try host.handOver(secret, named: name)
    }
}
