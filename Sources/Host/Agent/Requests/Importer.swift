import MortiseCore
import MortiseImport
import MortiseWire

/// Imports a client's file into a vault. Nothing is written until the whole file has arrived and been parsed.
struct Importer: Handler {
    let context: RequestContext
    let unlocked: UnlockedVault

    func run() throws -> ImportSummary {
        let limit = settings.isSystem ? Limits.importBytesPerUser : Limits.importBytes
        var batch = ImportBatch(limit: 2 * limit)
        var count = 0
        func take(_ entry: Entry) throws {
            if count.isMultiple(of: 1024) { try connection.checkWanted() }
            count += 1
            try batch.add(entry.name, fields: entry.fields, line: entry.line)
        }
        let (format, notes) =
            try request.has(.passStore)
            ? PassStore.read(receive(upTo: limit), take)
            : ExportFile.read(receive(upTo: limit), encoding: request.text(.encoding), take)
        var summary = try unlocked.importRecords(batch, isDryRun: request.has(.dryRun), check: connection.checkWanted)
        summary.format = format
        summary.notes = notes
        if !request.has(.dryRun) { changes.add("imported \(plain: summary.added.counting("record"))") }
        return summary
    }

    private func receive(upTo limit: Int) throws -> Secret {
        try ByteWriter.secret { file in
            while case let part = try connection.ask(.pull), part.count > 0 {
                guard file.count + part.count <= limit else { throw MortiseError(importLargerThan: limit) }
                file.append(part)
            }
        }
    }
}
