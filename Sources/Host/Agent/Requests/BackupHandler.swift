import MortiseCore
import MortiseWire

/// Serves one request about a backup. None needs the vault unlocked, and the client handles every file.
struct BackupHandler {
    let vault: Vault
    let request: Request
    let connection: Connection

    /// With `dry-run` it sends nothing, and so only looks for damage.
    func backUp(to output: Download) throws -> BackupSummary {
        try vault.backUp { part in
            try request.has(.dryRun) ? connection.checkWanted() : part.withUnsafeBytes(output.write)
        }
    }

    func compare() throws -> BackupRelation { try vault.backups.relation(toBackupStartingWith: start) }

    func record() throws { try vault.backups.recordBackup(startingWith: start) }

    /// Throws `damaged` unless the client's file is a whole backup of the vault under its present key.
    func check() throws {
        var upload = Upload(from: connection)
        guard try vault.backups.isIntact(backup: { try upload.read(upTo: $0) }) else {
            throw MortiseError(.damaged, "The backup is damaged.")
        }
    }

    func verify(keyFrom keyHolder: any Conversation) throws -> BackupSummary {
        var upload = Upload(from: connection)
        return try vault.verifyBackup(keyFrom: keyHolder) { try upload.read(upTo: $0) }
    }

    private var start: Secret { request.bytes(.start) ?? Secret(copying: []) }
}
