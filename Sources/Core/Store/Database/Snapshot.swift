/// A database as it was at one moment. Reading it holds up no write.
final class Snapshot: Sendable {
    let format: Int
    private let database: Database
    private let source: DatabaseFile
    private let overwrites: Int

    /// The caller has the header's turn, so that the log is read between two commits.
    init(of file: DatabaseFile) throws {
        format = file.format
        source = file
        overwrites = file.overwrites
        database = try Database(file: DatabaseFile(sharing: file))
    }

    func row() throws -> SealedHeader { try Store.row(in: database) }

    var records: RecordTable { RecordTable(database: database) }

    /// False once the pages have been overwritten in place, which happens only on a full disk.
    var isIntact: Bool { source.overwrites == overwrites }
}
