import Synchronization

/// A vault's folder and database, as the engine sees them: a header, and a payload that commits in the same transaction.
///
/// Unchecked because all but ``readers`` and ``backupFacts`` is only reached in the header's turn.
package final class VaultDatabase: MaintainedStore, Payload, @unchecked Sendable {
    package let documents: DocumentFolder
    let readers = SnapshotReaders()
    /// What `status` last found, for when it cannot look.
    let backupFacts = Mutex(BackupFacts())
    package private(set) var folder: VaultFolder
    private let clock: any VaultClock
    private var opened: Store?
    /// What the rotation that is being committed has found.
    private var damage: Damage?

    init(at path: String, clock: any VaultClock) {
        folder = VaultFolder(path: path)
        documents = DocumentFolder(in: folder)
        self.clock = clock
    }

    package var journalPrefix: String { folder.journalPrefix }

    package var hasChanged: Bool { opened?.hasChanged == true }

    package func store() throws -> Store {
        let store = try opened ?? Store(path: folder.database)
        opened = store
        return store
    }

    func storage(of loaded: LoadedHeader) throws -> Storage {
        Storage(
            store: try store(), header: loaded.header, headerKey: loaded.headerKey, documents: documents, clock: clock)
    }

    /// Lets reads go on, from the database as it is now, until the end of this turn. It is for long writes.
    func admitReaders() {
        guard let store = opened else { return }
        noteBackupFacts()
        try? readers.begin(store.snapshot(), keyID: store.row().generation.keyID)
    }

    func noteBackupFacts() {
        if let facts = try? opened.map(BackupFacts.init(of:)) { backupFacts.withLock { $0 = facts } }
    }

    package func acquire() throws { try folder.hold() }

    package func release() { folder = VaultFolder(path: folder.path) }

    package func close() {
        opened = nil
        backupFacts.withLock { $0 = BackupFacts() }
    }

    package func endTurn(isLoaded: Bool) {
        readers.end()
        if opened?.takeHasCommitted() == true { noteBackupFacts() }
        if !isLoaded { close() }
    }

    package func hasHeader() throws -> Bool { try Files.exists(folder.database) }

    package func load() throws -> SealedHeader? { try opened != nil || hasHeader() ? store().row() : nil }

    package func salvageHeader() throws -> SealedHeader? { try opened?.row() ?? Store.row(at: folder.database) }

    package func commit(_ header: SealedHeader, alongWith work: () throws -> Void) throws {
        if header.generation.keyID != header.replacedKeyID { admitReaders() }
        try store().commit(expecting: header.replacedKeyID, writing: header, for: .essential) { _ in
            readers.noteAttempt()
            try work()
        }
    }

    package func rotate(_ rotation: KeyRotation) throws {
        let records = Records(try store().records, keys: rotation.old)
        // Some damage misleads a look-up without an error, and what it hid would stay under the old key.
        guard try records.table.database.passes("PRAGMA quick_check(1)") else { throw Database.malformed }
        damage = Damage(
            records: try records.rotate(to: rotation.new, check: rotation.lease.check),
            documents: try records.catalog.rotate(to: rotation.new, check: rotation.lease.check))
        damage?.formerVersions = try records.rotateHistory(to: rotation.new, check: rotation.lease.check)
        try records.renewSideKeys(for: rotation.new, headerKey: rotation.headerKey)
    }

    package func repair(after error: MortiseError) throws -> Bool {
        guard error.cause == .badPage else { return false }
        opened = try store().rebuilt()
        return true
    }

    package func isCertain() -> Bool { (try? store())?.isCertain() == true }

    package func scrub() { opened?.scrub() }

    package func prepareForReplacement() throws { try store().prepareForReplacement() }

    package func install(_ header: SealedHeader, isReplacing: Bool) throws {
        try folder.install()
        if isReplacing { try? folder.removeContents() }
    }

    package func discardPrepared() throws {
        try VaultFolder.remove(database: folder.unfinishedDatabase)
        if try !hasHeader() { try documents.deleteDrafts() }
    }

    package func erase() throws {
        try folder.erase()
        documents.recount()
    }

    package func didLoad(_ loaded: LoadedHeader) {
        try? folder.removeOtherNames()
        // Trouble with documents' files must not stop an unlock.
        try? documents.settle(with: storage(of: loaded))
        noteBackupFacts()
    }

    package func didUnlock(_ loaded: LoadedHeader, with keys: VaultKeys) -> (event: VaultEvent, notice: String)? {
        try? storage(of: loaded).keepUp(with: keys)
    }

    package func migrate(_ loaded: LoadedHeader, with keys: VaultKeys) throws {
        // A bad page would fail every time, and a rotation mends that.
        _ = try Database.unlessMalformed { try storage(of: loaded).refileStaleLogins(with: keys) }
    }

    package func didChange(_ loaded: LoadedHeader, rotated: Bool) -> RotationReport {
        try? storage(of: loaded).expireHistory(recounting: true)
        var report = RotationReport()
        guard let damage = damage.take(), rotated else { return report }
        for path in folder.damagedDatabases where (try? Files.exists(path)) == true {
            switch try? Store.disarm(at: path) {
            case true:
                report.notices.append("The database had bad pages, and was rebuilt. The old file is kept as \(path).")
            case nil:
                report.notices.append(
                    "\(path) is a damaged old copy, which old secrets still open. Remove it when you can.")
            case false: break
            }
        }
        report.damagedCount = damage.count
        if let error = damage.error("set aside, not deleted") { report.notices.append(error.message) }
        return report
    }
}

/// A vault's database during one turn, with the header that it holds.
package struct Storage {
    package let store: Store
    package let header: Header
    let headerKey: HeaderKey
    package let documents: DocumentFolder
    package let clock: any VaultClock

    var retention: Retention { Retention(header.policy, clock: clock) }
}
