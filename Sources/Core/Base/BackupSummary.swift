/// What a backup holds.
public struct BackupSummary: Sendable {
    /// How many records, without former versions.
    public package(set) var records = 0
    /// How many documents, without former versions.
    public package(set) var documents = 0
    /// Says what is damaged, and so was left out. Such a backup should not take the place of a whole one.
    public package(set) var damage: MortiseError?

    package init() {}
}
