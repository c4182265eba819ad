/// The conversation of an unattended unlock.
struct UnattendedConversation: Conversation {
    var isInteractive: Bool { false }

    func say(_ text: String) {}

    func ask(_ prompt: Prompt) throws -> Secret {
        throw MortiseError(.inputNeeded, "There is nobody to ask for \(prompt.text.quoted).")
    }

    func handOver(_ secret: Secret, named name: String) throws {
        throw MortiseError(.inputNeeded, "There is nobody to hand it to.")
    }
}
