import MortiseCore
import MortiseWire

/// Serves one request about a backup. None needs the vault unlocked, and the client handles every file.
struct BackupHandler: Handler {
    let context: RequestContext

    /// With `dry-run` it sends nothing, and so only looks for damage.
    func backUp() throws -> BackupSummary {
        try vault.backUp { part in
            try request.has(.dryRun) ? connection.checkWanted() : part.withUnsafeBytes(output.write)
        }
    }

    func compare() throws -> BackupRelation { try vault.backups.relation(toBackupStartingWith: start) }

    func record() throws { try vault.backups.recordBackup(startingWith: start) }

    /// Throws `damaged` unless the client's file is a whole backup of the vault under its present key.
    func check() throws {
        guard try vault.backups.isIntact(backup: Upload(from: connection).read) else {
            throw MortiseError(.damaged, "The backup is damaged.")
        }
    }

    func verify() throws -> BackupSummary {
        try vault.verifyBackup(with: request.text(.way), keyFrom: existing, reading: Upload(from: connection).read)
    }

    private var start: Secret { request.bytes(.start) ?? Secret(copying: []) }
}
