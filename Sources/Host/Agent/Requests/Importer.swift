import MortiseCore
import MortiseImport
import MortiseWire

/// Takes a client's file into a vault. The database is visited only once the whole file has come and proved sound.
struct Importer {
    private let connection: Connection
    /// The largest file, in bytes.
    private let limit: Int

    init(from connection: Connection, settings: Settings) {
        self.connection = connection
        limit = settings.isSystem ? Limits.importBytesPerUser : Limits.importBytes
    }

    func run(_ request: Request, into vault: UnlockedVault) throws -> ImportSummary {
        var batch = ImportBatch(limit: 2 * limit)
        var count = 0
        func take(_ entry: Entry) throws {
            if count.isMultiple(of: 1024) { try connection.checkWanted() }
            count += 1
            try batch.add(entry.name, fields: entry.fields, line: entry.line)
        }
        let (format, notes) =
            try request.has(.passStore)
            ? PassStore.read(receive(), take) : ExportFile.read(receive(), encoding: request.text(.encoding), take)
        var summary = try vault.add(batch, isDryRun: request.has(.dryRun), check: connection.checkWanted)
        summary.format = format
        summary.notes = notes
        return summary
    }

    private func receive() throws -> Secret {
        try ByteWriter.secret { file in
            while case let part = try connection.ask(.pull), part.count > 0 {
                guard file.count + part.count <= limit else { throw MortiseError(importLargerThan: limit) }
                file.append(part)
            }
        }
    }
}
