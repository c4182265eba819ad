/// The limits on one run of a plugin. Like any factor, this module cannot see Core's table.
enum PluginLimits {
    /// Without its ending.
    static let lineBytes = 128 << 10
    static let outputBytes = 2 << 20
    /// What is kept of its standard error.
    static let errorBytes = 4 << 10
    /// Prompts and notices together.
    static let messages = 100
    /// Of each text that is meant for the person.
    static let shownCharacters = 1000
    /// It becomes a label, which is at most 128 bytes.
    static let titleCharacters = 30
    /// For an operation that may wait for the person, and for any other.
    static let conversationTime = Duration.seconds(120)
    static let answerTime = Duration.seconds(2)
}
