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
        dialog?.send(.notice(text))
    }

    func show(link: String) {
        connection.notify(link)
        dialog?.send(.link(link))
    }

    /// The text follows the code, for a script, a screen reader or a window that has no fixed-width font.
    func show(qrCode text: String) {
        if isInteractive, let drawing = QRCode.drawing(of: text) {
            if let dialog { dialog.send(.drawing(drawing)) } else { try? connection.send(.drawing(drawing)) }
        }
        say(text)
    }

    /// A choice becomes a prompt that lists its options, so that every client can show it.
    func ask(_ original: Prompt) throws -> Secret {
        // An option that is a number could be taken for another's.
        let isNumbered = original.choices.allSatisfy { Int($0) == nil }
        let options = zip(1..., original.choices).map { isNumbered ? "\($0): \($1)" : $1 }.joined(separator: ", ")
        let prompt = options.isEmpty ? original : original.reworded("\(original.text) (\(options))")
        guard let dialog else { return try connection.ask(.prompt(prompt, stage)) }
        return try dialog.ask(prompt, at: stage)
    }

    func handOver(_ secret: Secret, named name: String) throws { _ = try connection.ask(.handOver(secret, name: name)) }
}
