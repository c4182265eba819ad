import Synchronization

/// Seals a backup's frames and writes them in order. Each is sealed on another thread while the caller reads the next.
final class BackupOutput {
    private final class SealedFrame: Sendable {
        let bytes = Mutex<[UInt8]>([])
    }

    private var writer: BackupFormat.Writer
    private let output: ([UInt8]) throws -> Void
    private var pending: (job: SideJob, frame: SealedFrame)?

    init(through writer: BackupFormat.Writer, to output: @escaping ([UInt8]) throws -> Void) {
        self.writer = writer
        self.output = output
    }

    deinit { try? pending?.job.finish() }

    func write(_ frame: BackupFrame) throws { try write(encoded: frame.encoded) }

    /// `frame` is in use until the next call returns.
    func write(encoded frame: Secret) throws {
        let (seal, sealed) = (writer.nextSeal(), SealedFrame())
        let earlier = exchange(&pending, with: (SideJob { sealed.bytes.withLock { $0 = seal(frame) } }, sealed))
        try send(earlier)
    }

    /// Returns once every frame is written.
    func flush() throws { try send(pending.take()) }

    private func send(_ sealing: (job: SideJob, frame: SealedFrame)?) throws {
        guard let sealing else { return }
        try sealing.job.finish()
        try output(sealing.frame.bytes.withLock { $0 })
    }
}
