import MortiseSystem
import MortiseWire

/// The agent's part in making a backup. A backup's first bytes, its start, identify the vault and its state.
struct BackupClient {
    let client: Client

    /// Nil if there is no such file, or it is empty.
    static func start(ofFileAt path: String) throws -> [UInt8]? {
        let start = try Files.read(path, upTo: BackupOrigin.length)?.withExposedBytes { Array($0) }
        return start == [] ? nil : start
    }

    func backUp(to write: (Secret) throws -> Void) throws -> (summary: BackupSummary, start: [UInt8]) {
        var start: [UInt8] = []
        let result = try client.call(Request(.backup), progress: "Backing up") { part in
            part.withExposedBytes { start += $0.prefix(BackupOrigin.length - start.count) }
            try write(part)
        }
        return (try BackupSummary(encoded: result), start)
    }

    /// Reads the vault as a backup would, but writes nothing.
    func dryRun() throws -> BackupSummary {
        try BackupSummary(encoded: client.call(Request(.backup, [.dryRun: ""]), progress: "Backing up"))
    }

    func relation(toBackupStartingWith start: [UInt8]) throws -> BackupRelation {
        let relation = try BackupRelation(encoded: client.call(request(.compareBackup, start)))
        // A backup whose start is damaged, or is in a newer format, may still be this vault's.
        return relation == .notABackup && start.starts(with: BackupOrigin.signature) ? .diverged : relation
    }

    /// Whether a backup of the vault's present state is still as it was written.
    func isIntact(_ path: String) throws -> Bool {
        do {
            try client.call(Request(.checkBackup), input: .file(openInput(path)), progress: "Checking")
            return true
        } catch let error as MortiseError where [.damaged, .badInput].contains(error.code) {
            return false
        }
    }

    /// Tells the vault that a complete backup is stored. Best effort: the backup is good even if this fails.
    func record(backupStartingWith start: [UInt8]) { _ = try? client.call(request(.recordBackup, start)) }

    private func request(_ operation: Request.Operation, _ start: [UInt8]) -> Request {
        var request = Request(operation)
        request.add(.start, Secret(copying: start))
        return request
    }
}

extension BackupSummary {
    var contents: String { "\(records.counting("record")) and \(documents.counting("document"))" }

    var counts: KeyValuePairs<String, JSON> { ["records": .number(records), "documents": .number(documents)] }

    /// Throws if damaged data had to be left out of the backup at `path`.
    func checkWhole(at path: String) throws {
        guard let damage else { return }
        throw MortiseError(.damaged, "\(damage.message) The rest is in \(path).", remedy: damage.remedy)
    }
}
