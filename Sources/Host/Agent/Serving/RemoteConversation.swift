import MortiseCore
import MortiseWire

/// Prompts and notices that go to the person or script behind a client, or to a dialog on their screen.
struct RemoteConversation: Conversation {
    let connection: Connection
    private let stage: Stage
    private let dialog: ScreenDialog?
    let isInteractive: Bool

    init(connection: Connection, stage: Stage, isInteractive: Bool, dialog: ScreenDialog? = nil) {
        self.connection = connection
        self.stage = stage
        self.dialog = dialog
        self.isInteractive = isInteractive || dialog != nil
    }

    var isCancelled: Bool { dialog?.isCancelled ?? connection.isHungUp }

    func say(_ text: String) {
        connection.notify(text)
        dialog?.say(text)
    }

    func ask(_ prompt: Prompt) throws -> Secret {
        guard let dialog else { return try connection.ask(.prompt(prompt, stage)) }
        return try dialog.ask(prompt, at: stage)
    }

    func handOver(_ secret: Secret, named name: String) throws { _ = try connection.ask(.handOver(secret, name: name)) }
}
