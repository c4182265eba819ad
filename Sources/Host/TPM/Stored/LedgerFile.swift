import Glibc
import MortiseEngine

/// The file that holds an agent's ledgers. It is locked against other threads and processes while this object exists.
///
/// Each chip that still has a vault has its own ledger, so that using another chip for a while loses nothing.
final class LedgerFile {
    private let file: CheckedFile
    private let lock: Descriptor
    private(set) var ledgers: [Ledger]

    static func exists(in folder: String) throws -> Bool { try Files.exists("\(folder)/ledger") }

    init(in folder: String) throws {
        try Files.makeFolder(folder)
        let lock = try Descriptor(path: folder)
        try systemCall("lock \(folder)") { flock(lock.number, LOCK_EX) }
        self.lock = lock
        file = CheckedFile(path: "\(folder)/ledger")
        // The last writer may have died before its sync, and the chip must not be changed to match an unsynced file.
        try? lock.sync()
        do { ledgers = try file.read { try $0.list(Ledger.init) } ?? [] } catch let error as MortiseError
            where error.cause == .malformedData
        {
            // A damaged file loses the anchors, so each vault asks for a proof once.
            ledgers = []
        }
    }

    // A child that was forked meanwhile shares the descriptor, so closing alone might not unlock.
    deinit { flock(lock.number, LOCK_UN) }

    subscript(key: StorageKey) -> Ledger { ledgers.first { $0.storageKey.name == key.name } ?? Ledger(storageKey: key) }

    /// Changes one chip's ledger, durably.
    func edit(_ key: StorageKey, _ change: (inout Ledger) -> Void) throws {
        var ledger = self[key]
        change(&ledger)
        guard ledger != self[key] else { return }
        let new = ledgers.filter { $0.storageKey.name != key.name } + (ledger.isEmpty ? [] : [ledger])
        try new.isEmpty ? file.remove() : file.write { $0.list(new) { $1.write(to: &$0) } }
        ledgers = new
    }
}
