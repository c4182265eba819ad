import MortiseCore
@_spi(System) import MortiseEngine

/// Asks for a way on behalf of a program that wants a key, and names both to the person.
final class KeyConversation: ForwardingConversation {
    let host: any Conversation
    private let purpose: String
    private var hasSaidPurpose = false

    init(_ host: any Conversation, keyName: String, program: String) {
        self.host = host
        purpose = "to give the key \(keyName.quoted) to \(program)"
    }

    /// A request for a touch is a notice, and may be all that the person sees.
    func say(_ text: String) {
        host.say(exchange(&hasSaidPurpose, with: true) ? text : "\(text) This is \(purpose).")
    }

    func ask(_ prompt: Prompt) throws -> Secret {
        hasSaidPurpose = true
        return try host.ask(prompt.reworded("\(prompt.text), \(purpose)"))
    }
}
