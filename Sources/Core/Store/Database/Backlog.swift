/// Writes that another thread carries out in order, a batch at a time, while the caller encrypts the next ones.
///
/// They hold only ciphertext. Once one has failed, no later one runs, and every call throws that failure.
final class Backlog {
    private static let batchBytes = 256 << 10

    private let perform: @Sendable (WriteBatch) throws -> Void
    private var batch = WriteBatch()
    /// The one that `job` has. The two take turns.
    private var sent = WriteBatch()
    private var job: SideJob?

    init(perform: @escaping @Sendable (WriteBatch) throws -> Void) { self.perform = perform }

    /// The connection must be this thread's alone before it rolls back.
    func abandon() { try? job?.finish() }

    func add(_ write: Database.Write) throws {
        batch.add(write)
        if batch.bytes.count >= Self.batchBytes { try dispatch() }
    }

    /// Returns once all are written, and the connection is the caller's again.
    func drain() throws {
        if !batch.statements.isEmpty { try dispatch() }
        try job?.finish()
    }

    private func dispatch() throws {
        try job?.finish()
        swap(&batch, &sent)
        job = SideJob { [sent, perform] in try perform(sent) }
        batch.clear()
    }
}
