/// The module's size limits. As Embedded Swift, it cannot import Core's `Limits`. Its time limits are in `Timeouts`.
enum Limits {
    static let incomingFrameBytes: UInt32 = 256 << 10
    /// Far above the longest secret that the agent accepts.
    static let outgoingFrameBytes = 16 << 10
    /// An unlock takes only a few. The limit stops an agent that floods the person with notices or prompts.
    static let framesPerRequest = 64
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
