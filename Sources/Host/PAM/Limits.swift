/// The module's limits of size. It shares no code with the rest, and so cannot see their table. Its waits are `Timeouts`.
enum Limits {
    static let incomingFrameBytes: UInt32 = 256 << 10
    /// Far above the longest secret that the agent accepts.
    static let outgoingFrameBytes = 16 << 10
    /// A way takes a handful. This ends an agent that floods the person with notices or prompts.
    static let framesPerRequest = 64
    static let ticketBytes = 64
    static let shadowEntryBytes = 4096
    static let passwdEntryBytes = 16 << 10
    /// How much is read of a file under /proc or /run.
    static let statusFileBytes = 64 << 10
    /// How many of a process's ancestors are looked at.
    static let ancestors = 64
    /// The most that `timeout=` may say.
    static let timeoutSeconds = 86_400
}
