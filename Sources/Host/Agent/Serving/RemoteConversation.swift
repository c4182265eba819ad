import MortiseCore
import MortiseWire

/// Prompts and notices that go to the person or script behind a client.
struct RemoteConversation: Conversation {
    let connection: Connection
    let stage: Stage
    let isInteractive: Bool

    var isCancelled: Bool { connection.isHungUp }

    func say(_ text: String) { connection.notify(text) }

    func ask(_ prompt: Prompt) throws -> Secret { try connection.ask(.prompt(prompt, stage)) }

    func handOver(_ secret: Secret, named name: String) throws { _ = try connection.ask(.handOver(secret, name: name)) }
}
