import Glibc
import MortiseSystem
import MortiseWire

/// A display's clipboard while this process owns it. The secret leaves only when a program asks to paste it.
protocol Selection {
    /// The connection to the display server, which becomes readable when events arrive.
    var display: Descriptor { get }

    /// Handles pending events. Returns false once something else has been copied, or the display is gone.
    func serve() -> Bool

    /// Removes the secret from the clipboard, where exiting would not be enough. A newer copy is left alone.
    func clear()
}

/// The MIME type, and its contents, that tells clipboard managers to keep a copy out of their history.
let passwordHint = (type: "x-kde-passwordManagerHint", value: Secret(copying: "secret".utf8))

/// The process that holds a secret on the clipboard, in the user's session, for as long as the agent lets it.
///
/// It owns the selection itself, since wl-copy would put the secret in a file and xclip cannot mark it.
package enum Clipboard {
    /// Receives the secret from `command`, reports whether copying worked, and serves pastes until it must stop.
    package static func hold(for command: Channel, until agent: Descriptor) throws {
        // The agent normally says when to stop. This deadline is for an agent that hangs.
        let deadline = Machine.uptime + .seconds(Limits.clipboardSeconds + 1)
        let selection: any Selection
        do { selection = try copy(receive(from: command)) } catch {
            return try command.send(.failure(MortiseError(error)))
        }
        defer { selection.clear() }
        try command.send(.done(Secret(copying: [])))
        // The agent is checked first, so that nothing is pasted after it has said to stop, or has exited.
        while selection.serve(), try waitForAny([(agent, POLLIN), (selection.display, POLLIN)], until: deadline) == 1,
            Machine.uptime < deadline
        {}
    }

    private static func receive(from command: Channel) throws -> Secret {
        try ByteWriter.secret { secret in
            while true {
                switch try command.receive() {
                case .data(let part): secret.append(part)
                case .done: return
                default: throw Channel.Failure.malformed
                }
            }
        }
    }

    private static func copy(_ secret: Secret) throws -> any Selection {
        if let name = environment("WAYLAND_DISPLAY") {
            // GNOME lets no windowless program copy, but shares its clipboard with Xwayland.
            do { return try WaylandSelection(secret, on: name) } catch  where environment("DISPLAY") != nil {}
        }
        return try X11Selection(secret)
    }
}

extension MortiseError {
    init(noClipboard cause: String, advice: String = "Run this in your graphical session.") {
        self.init(.unavailable, "Nothing was copied: \(cause).", remedy: .advice(advice))
    }
}
