/// Writes that another thread carries out in order, a batch at a time, while the caller encrypts the next ones.
///
/// They hold only ciphertext. Once one has failed, no later one runs, and every call throws that failure.
final class Backlog {
    struct Write {
        let sql: StaticString
        let values: [Database.Value]
    }

    private static let batchBytes = 256 << 10

    private let perform: @Sendable (Write) throws -> Void
    private var batch: [Write] = []
    private var bytes = 0
    private var job: SideJob?

    init(perform: @escaping @Sendable (Write) throws -> Void) { self.perform = perform }

    /// The connection must be this thread's alone before it rolls back.
    func abandon() { try? job?.finish() }

    func add(_ write: Write) throws {
        batch.append(write)
        for case .blob(let blob) in write.values { bytes += blob.count }
        if bytes >= Self.batchBytes { try dispatch() }
    }

    /// Returns once all are written, and the connection is the caller's again.
    func drain() throws {
        if !batch.isEmpty { try dispatch() }
        try job?.finish()
    }

    private func dispatch() throws {
        try job?.finish()
        job = SideJob { [batch, perform] in try batch.forEach(perform) }
        (batch, bytes) = ([], 0)
    }
}
