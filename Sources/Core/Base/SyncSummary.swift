/// What a sync changed.
public struct SyncSummary: Equatable, Sendable, CustomStringConvertible {
    /// How many records were fetched.
    public package(set) var records = 0
    /// How many documents were fetched.
    public package(set) var documents = 0
    /// How many of either were removed.
    public package(set) var removed = 0

    package init() {}

    /// The three counts, in words.
    public var description: String {
        "\(records.counting("record")) and \(documents.counting("document")) fetched, \(removed) removed"
    }
}
