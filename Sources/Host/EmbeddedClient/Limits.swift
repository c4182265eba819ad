/// The size limits of the libraries in Embedded Swift, which cannot import Core's `Limits`. `Timeouts` has the rest.
enum Limits {
    static let incomingFrameBytes: UInt32 = 256 << 10
    /// Far above the longest secret that the agent accepts.
    static let outgoingFrameBytes = 16 << 10
    /// An unlock takes only a few. The limit stops an agent that floods the person with notices or prompts.
    static let framesPerRequest = 64
    /// A field's value, as in Core.
    static let fieldBytes = 1 << 20
    /// What `mortise_error` gives, with its NUL.
    static let messageBytes = 1024
    /// A PAM message with a link or a QR code. The largest code's drawing fits.
    static let wholeMessageBytes = 64 << 10
    static let ticketBytes = 64
    static let shadowEntryBytes = 4096
    static let passwdEntryBytes = 16 << 10
    /// How much is read of a file under /proc or /run.
    static let statusFileBytes = 64 << 10
    /// How many of a process's ancestors are looked at.
    static let ancestors = 64
    /// The largest value of the option `timeout=`.
    static let timeoutSeconds = 86_400
}
