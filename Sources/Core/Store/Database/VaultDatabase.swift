import Synchronization

/// A vault's folder and database, as the engine sees them: a header, and a payload that commits in the same transaction.
///
/// Unchecked because everything but ``readers`` and ``backupStatus`` is only used in the header's turn.
package final class VaultDatabase: MaintainedStore, Payload, @unchecked Sendable {
    package let documents: DocumentFolder
    package let readers = SnapshotReaders()
    /// The last value read, which `status` uses while the database is busy.
    let backupStatus = Mutex(BackupStatus())
    /// Likewise.
    let holdsAppItems = Atomic(false)
    package private(set) var folder: VaultFolder
    private let clock: any VaultClock
    private var opened: Store?
    /// The damage found by the rotation that is being committed.
    private var damage: DamageReport?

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

    /// Serves reads from a snapshot until the end of this turn. Call it before a long write.
    package func admitReaders() {
        guard let store = opened else { return }
        refreshBackupStatus()
        try? readers.begin(store.snapshot(), keyID: store.row().generation.keyID)
    }

    func refreshBackupStatus() {
        if let facts = try? opened.map(BackupStatus.init(of:)) { backupStatus.withLock { $0 = facts } }
        holdsAppItems.store((try? opened?.records.appItems.isEmpty) == false, ordering: .relaxed)
    }

    package func acquire() throws { try folder.hold() }

    package func release() { folder = VaultFolder(path: folder.path) }

    package func close() {
        opened = nil
        backupStatus.withLock { $0 = BackupStatus() }
    }

    package func endTurn(isLoaded: Bool) {
        readers.end()
        if opened?.takeHasCommitted() == true { refreshBackupStatus() }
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
        // Some damage makes a look-up miss rows without an error, and those rows would stay under the old key.
        guard try records.table.database.passes("PRAGMA quick_check(1)") else { throw Database.malformed }
        damage = DamageReport(
            records: try records.rotate(to: rotation.new, check: rotation.lease.check),
            documents: try records.catalog.rotate(to: rotation.new, check: rotation.lease.check),
            formerVersions: try records.rotateHistory(to: rotation.new, check: rotation.lease.check))
        // Only a personal vault has a rescue. A managed one's items are under a named key.
        if try !store().row().rescue.isEmpty { damage?.appItems = try records.table.appItems.rotate(rotation) }
        try records.renewLogAndBackupKeys(for: rotation.new, headerKey: rotation.headerKey)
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
        refreshBackupStatus()
    }

    package func didUnlock(_ loaded: LoadedHeader, with keys: VaultKeys) -> (event: VaultEvent, notice: String)? {
        try? storage(of: loaded).maintainAfterUnlock(with: keys)
    }

    package func sessionSecrets(_ loaded: LoadedHeader, with keys: VaultKeys) -> [Name: Secret] {
        var secrets = (try? Records(store().records, keys: keys).sessionSecrets()) ?? [:]
        secrets[AppItemCipher.heldName] = try? storage(of: loaded).openAppItems(with: keys)
        return secrets
    }

    package func migrate(_ loaded: LoadedHeader, with keys: VaultKeys) throws {
        // A damaged page is ignored, since it would fail every time. A rotation repairs it.
        _ = try Database.unlessMalformed { try storage(of: loaded).refileStaleLogins(with: keys) }
    }

    package func didChange(_ loaded: LoadedHeader, rotated: Bool) -> RotationReport {
        try? storage(of: loaded).expireHistory(recounting: true)
        try? storage(of: loaded).expireAppItems()
        var report = RotationReport()
        guard let damage = damage.take(), rotated else { return report }
        for path in folder.damagedDatabases where (try? Files.exists(path)) == true {
            switch try? Store.removeHeader(at: path) {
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
