/// The limits on one run of a plugin. Like any factor, this module cannot see the engine's `Limits`.
enum PluginLimits {
    /// The longest line, not counting its line feed.
    static let lineBytes = 128 << 10
    static let outputBytes = 2 << 20
    /// How much of a plugin's standard error is kept.
    static let errorBytes = 4 << 10
    /// Prompts and notices together.
    static let messages = 100
    /// The longest text that is shown to the person.
    static let shownCharacters = 8192
    /// The most that a QR code holds.
    static let qrCodeBytes = 2953
    /// The options of one choice, and the characters of each.
    static let choices = 32
    static let choiceCharacters = 100
    /// A title becomes a label, which is at most 128 bytes.
    static let titleCharacters = 30
    /// For an operation that may wait for the person, and for any other.
    static let conversationTime = Duration.seconds(120)
    static let answerTime = Duration.seconds(2)
    /// From SIGTERM to SIGKILL.
    static let stoppingTime = Duration.seconds(1)
}
