import MortiseCore
import MortiseWire

/// Bounds the memory that one user's requests hold, however slow their clients are. Requests beyond that wait.
///
/// Each workload has its own queue, so that in `mortise ls | …` and `mortise get … | mortise put …` neither side waits
/// for the other to end.
struct RequestQueues: Sendable {
    /// A window, and ciphertext for two threads.
    private static let documentBytes = Window.bytes + 2 * DocumentReader.batchBytes

    private let uploads = WorkQueue(bytes: Limits.transferBytesPerUser)
    private let downloads = WorkQueue(bytes: Limits.transferBytesPerUser)
    private let documentUploads = WorkQueue(bytes: Limits.transferBytesPerUser)
    private let documentDownloads = WorkQueue(bytes: Limits.transferBytesPerUser)
    private let scans = WorkQueue(bytes: Limits.surveyBytesPerUser)
    private let imports = WorkQueue(bytes: Limits.importBytesPerUser)
    /// A separate queue, so that a program with only the fill socket cannot delay other requests.
    private let fills = WorkQueue(bytes: Limits.surveyBytesPerUser)

    /// Runs a request in its turn. `folder` is its vault's.
    func run<Result>(
        _ operation: Request.Operation, in folder: String, for connection: Connection, _ body: () throws -> Result
    ) throws -> Result {
        guard let (queue, bytes) = reservation(for: operation.workload, in: folder) else { return try body() }
        return try queue.run(
            taking: bytes,
            waiting: { waited in
                try connection.checkWanted()
                guard waited < Limits.Wait.turn else { throw MortiseError.tooBusy }
            }, body)
    }

    /// The queue that a request waits in, and the bytes that it reserves there.
    private func reservation(for workload: Request.Operation.Workload, in folder: String) -> (WorkQueue, Int)? {
        switch workload {
        case .light: return nil
        case .upload: return (uploads, 3 * Limits.fieldBytes)
        case .download: return (downloads, 2 * Limits.fieldBytes)
        case .documentUpload: return (documentUploads, Self.documentBytes)
        case .documentDownload: return (documentDownloads, Self.documentBytes)
        // The size is not known beforehand, so one request takes the whole queue.
        case .wholeFile: return (imports, imports.capacity)
        case .scan, .fill:
            // These hold every name, and one record in three forms. Two can always run side by side.
            let stored = paths(matching: "\(folder)/vault.db*").compactMap { try? Files.size(of: $0) }.reduce(0, +)
            let queue = workload == .fill ? fills : scans
            return (queue, min(Limits.fieldBytes + 3 * stored, queue.capacity / 2))
        }
    }
}
