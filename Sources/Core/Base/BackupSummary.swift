/// What a backup holds.
package struct BackupSummary: Sendable {
    package var records = 0
    package var documents = 0
    /// Names what was left out.
    package var damage: MortiseError?

    package init() {}
}
