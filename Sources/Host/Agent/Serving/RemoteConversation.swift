import MortiseCore
import MortiseWire

/// A conversation with whoever is behind a client.
struct RemoteConversation: Conversation {
    let connection: Connection
    let stage: Stage
    let isInteractive: Bool

    var isCancelled: Bool { connection.isHungUp }

    func say(_ text: String) { try? connection.send(.notice(text)) }

    func ask(_ prompt: Prompt) throws -> Secret { try connection.ask(.prompt(prompt, stage)) }

    func handOver(_ secret: Secret, named name: String) throws { _ = try connection.ask(.handOver(secret, name: name)) }
}
