import MortiseCore

/// Repeats the last notice during a long wait, which the module would otherwise take for a hung agent.
final class KeepAliveConversation: Conversation {
    private static let interval = Duration.seconds(25)

    private let host: RemoteConversation
    /// Only a sign-in waits that long. A touch must not be asked for twice.
    var isRepeating = false
    private var last: (text: String, time: Duration)?

    init(_ host: RemoteConversation) { self.host = host }

    var isInteractive: Bool { host.isInteractive }

    /// Whoever waits asks this several times a second.
    var isCancelled: Bool {
        if isRepeating, let last, Machine.uptime > last.time + Self.interval { say(last.text) }
        return host.isCancelled
    }

    func say(_ text: String) {
        last = (text, Machine.uptime)
        host.say(text)
    }

    func ask(_ prompt: Prompt) throws -> Secret {
        last = nil
        return try host.ask(prompt)
    }

    func handOver(_ secret: Secret, named name: String) throws {
        throw MortiseError(
            .refused, "The policy calls for a \(name), which cannot be shown at a login. Ask the administrator.")
    }
}
