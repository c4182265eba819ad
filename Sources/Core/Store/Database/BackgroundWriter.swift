/// Carries out writes in order on another thread, a batch at a time, while the caller encrypts the next ones.
///
/// The writes hold only ciphertext. After one fails, no later one runs, and every call throws that error.
final class BackgroundWriter {
    private static let batchBytes = 256 << 10

    private let database: Database
    private var batch = WriteBatch()
    /// The batch that `job` is writing. The two batches are swapped, so that their memory is reused.
    private var sent = WriteBatch()
    private var job: BackgroundJob?

    init(writingTo database: Database) { self.database = database }

    /// Waits for the other thread, which must be done with the connection before a rollback.
    func abandon() { try? job?.finish() }

    func add(_ write: Database.Write) throws {
        batch.add(write)
        if batch.bytes.count >= Self.batchBytes { try dispatch() }
    }

    /// Returns once everything is written and the caller may use the connection again.
    func drain() throws {
        if !batch.statements.isEmpty { try dispatch() }
        try job?.finish()
    }

    private func dispatch() throws {
        try job?.finish()
        swap(&batch, &sent)
        job = BackgroundJob { [sent, database] in try database.write(sent) }
        batch.clear()
    }
}
