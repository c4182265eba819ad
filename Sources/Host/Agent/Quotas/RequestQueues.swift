import MortiseCore
import MortiseWire

/// Bounds the memory that one user's requests hold, however slowly their clients read or write. The rest wait.
///
/// Each sort has its own lane, so that in `mortise ls | …` and `mortise get … | mortise put …` neither side waits
/// for the other to end.
struct RequestQueues: Sendable {
    /// A window, and ciphertext for two threads.
    private static let documentBytes = Window.bytes + 2 * DocumentReader.batchBytes

    private let uploads = WorkQueue(bytes: Limits.transferBytesPerUser)
    private let downloads = WorkQueue(bytes: Limits.transferBytesPerUser)
    private let documentUploads = WorkQueue(bytes: Limits.transferBytesPerUser)
    private let documentDownloads = WorkQueue(bytes: Limits.transferBytesPerUser)
    private let surveys = WorkQueue(bytes: Limits.surveyBytesPerUser)
    private let imports = WorkQueue(bytes: Limits.importBytesPerUser)
    /// Apart, so that whoever has only the fill socket can hold up nothing else.
    private let fills = WorkQueue(bytes: Limits.surveyBytesPerUser)

    /// Runs a request in its turn. `folder` is its vault's.
    func run<Result>(
        _ operation: Request.Operation, in folder: String, for connection: Connection, _ body: () throws -> Result
    ) throws -> Result {
        let (workQueue, bytes): (WorkQueue, Int)
        switch operation {
        case .put: (workQueue, bytes) = (uploads, 3 * Limits.fieldBytes)
        // Its size is not known beforehand, so one takes the whole lane.
        case .importFile, .sync, .checkBackup, .verifyBackup: (workQueue, bytes) = (imports, imports.capacity)
        case .get, .log, .code: (workQueue, bytes) = (downloads, 2 * Limits.fieldBytes)
        case .putDocument: (workQueue, bytes) = (documentUploads, Self.documentBytes)
        case .getDocument: (workQueue, bytes) = (documentDownloads, Self.documentBytes)
        case .list, .listDocuments, .show, .find, .removeField, .removePrefix, .renamePrefix, .history, .undo, .rename,
            .backup, .export, .doctor, .fill, .gitGet, .gitStore,
            .gitErase:
            // These hold every name, and one record in three forms. Two can always run side by side.
            let stored = paths(matching: "\(folder)/vault.db*").compactMap { try? Files.size(of: $0) }.reduce(0, +)
            workQueue = operation == .fill ? fills : surveys
            bytes = min(Limits.fieldBytes + 3 * stored, workQueue.capacity / 2)
        // The others hold little, or a vault runs only one of them at a time.
        default: return try body()
        }
        return try workQueue.run(
            taking: bytes,
            waiting: { waited in
                try connection.checkWanted()
                guard waited < Limits.Wait.turn else { throw MortiseError.tooBusy }
            }, body)
    }
}
