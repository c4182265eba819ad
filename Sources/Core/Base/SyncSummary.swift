/// What a sync changed.
package struct SyncSummary: Equatable, Sendable, CustomStringConvertible {
    package var (records, documents, removed) = (0, 0, 0)

    package init() {}

    package var description: String {
        "\(records.counting("record")) and \(documents.counting("document")) fetched, \(removed) removed"
    }
}
