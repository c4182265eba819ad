import MortiseBase
import MortiseWire

/// Hands a secret to a process that holds it on the clipboard, and that outlives this command.
struct ClipboardCopy {
    private let line: Invocation

    /// Nil without `--clip`. Without a display it throws, before anything is asked or stored.
    init?(for line: Invocation) throws {
        guard line.has(.clip) else { return nil }
        guard environment("WAYLAND_DISPLAY") ?? environment("DISPLAY") != nil else {
            throw MortiseError(
                .unavailable, "There is no clipboard here: neither WAYLAND_DISPLAY nor DISPLAY is set.",
                advice: "Run this in your graphical session, or leave `--clip` out.")
        }
        self.line = line
    }

    func copy(_ secret: Secret) throws {
        let client = Client(line)
        // The agent refuses this if the vault has been locked since the secret was read.
        let timer = try client.begin(Request(.timeClipboard), with: AgentLink())
        guard case .data = try client.nextEvent(on: timer) else { throw Client.disconnected }
        let holder = try AgentProgram.startHelper("--hold-clipboard", sharing: timer.socket)
        let outcome: Message
        do {
            var rest = secret.withoutLineEnding
            while rest.count > 0 { try holder.send(.data(rest.removeChunk()), within: Limits.Wait.clipboardHolder) }
            try holder.send(.done(Secret(copying: [])), within: Limits.Wait.clipboardHolder)
            outcome = try holder.receive(within: Limits.Wait.clipboardHolder)
        } catch is Channel.Failure {
            throw MortiseError(
                .unavailable, "Nothing was copied: the display does not answer.",
                advice: "Run this in your graphical session.")
        }
        if case .failure(let error) = outcome { throw error }
        console.note(
            "Copied. It leaves the clipboard in \(Limits.clipboardSeconds.asTimeSpan), or when the vault locks.")
    }
}
