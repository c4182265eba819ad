/// Writes a vault's backups, and tells how a backup file relates to the vault.
package struct BackupMaker: VaultOperation {
    /// What a backup is made from. It needs no key, so it works even if the device key is gone.
    private struct Source: Sendable {
        let snapshot: Snapshot
        let rescue: RecoveryWrapper
        let protection: DeviceProtection
        let root: BackupRoot
    }

    private let contents: VaultContents

    package init(of contents: VaultContents) { self.contents = contents }

    package var engine: UnlockEngine { contents.engine }

    private var documents: DocumentFolder { contents.documents }

    package func backUp(to write: ([UInt8]) throws -> Void) throws -> BackupSummary {
        do { return try backUp(outcome: "left out of the backup", to: write) } catch { throw MortiseError(error) }
    }

    /// A vault that is moving to another agent passes its `factors` too. The keys of `lease` only name damaged items.
    package func backUp(
        with factors: [NewEnrollment]? = nil, under lease: Lease? = nil, outcome: String,
        to write: ([UInt8]) throws -> Void
    ) throws -> BackupSummary {
        try documents.keepingFiles {
            let source = try backupSource()
            let lineage = try source.snapshot.records.lineage.states()
            var writer = try BackupFormat.Writer(
                rescue: source.rescue, protection: source.protection, state: lineage.first, root: source.root)
            try write(writer.preamble + (factors.map { writer.seal(.factors($0)) } ?? []))
            // One thread reads the vault while this one seals and writes.
            var (summary, omissions) = try Pipeline.run { [documents] send in
                var dump = SnapshotExporter(of: source.snapshot, documents: documents, to: send)
                try dump.writeContents()
                return (dump.summary, dump.omissions)
            } consume: { (frame: Secret) in
                try write(writer.seal(encoded: frame))
            }
            guard source.snapshot.isIntact else {
                throw MortiseError(.failed, "The vault's file was rewritten during the backup.", remedy: .retry)
            }
            summary.damage = omissions.error(outcome).map {
                namedDamage(omissions, outcome, lease) ?? MortiseError(.damaged, $0.message, remedy: .inspectDamage)
            }
            try write(writer.seal(.end(lineage: summary.damage == nil ? lineage : [])))
            if summary.damage == nil {
                contents.backedUpState.withLock { $0 = lineage.first }
            } else {
                // No later backup may replace an earlier one, which may still hold what the damage destroyed.
                tryCommit(.essential) { try $0.lineage.forget() }
            }
            return summary
        }
    }

    /// Records that the last backup is safely stored.
    package func recordBackup() { contents.backedUpState.withLock { $0 }.map(recordBackup(of:)) }

    /// Records that the backup with these first bytes is safely stored, if the vault descends from it.
    package func recordBackup(startingWith start: Secret) throws {
        guard [.current, .ancestor].contains(try relation(toBackupStartingWith: start)) else { return }
        BackupIdentity(ofBackupStartingWith: start)?.state.map(recordBackup(of:))
    }

    private func recordBackup(of state: ContentState) {
        let time = clock.now().wallTime.components.seconds
        tryCommit(.bookkeeping) { try BackupStatus.record(state, at: time, in: $0.notes) }
    }

    /// How a file relates to this vault, given its first ``BackupOrigin/length`` bytes.
    package func relation(toBackupStartingWith start: Secret) throws -> BackupRelation {
        let source = try backupSource()
        return try BackupIdentity(ofBackupStartingWith: start)?
            .relation(toVaultWith: source.rescue, lineage: source.snapshot.records.lineage.states()) ?? .notABackup
    }

    /// Whether a backup that was made since the last rotation is complete and unchanged. It asks for no key.
    package func isIntact(backup read: (Int) throws -> [UInt8]) throws -> Bool {
        let root = try backupSource().root
        return try withoutActuallyEscaping(read) { read in
            do {
                var reader = try BackupFormat.Reader(read: read)
                let key = try reader.key(under: root)
                while true { if case .end(let lineage) = try reader.next(with: key) { return !lineage.isEmpty } }
            } catch let error as MortiseError where error.code == .damaged || error.code == .badInput {
                return false
            }
        }
    }

    /// Best effort, since a backup must work on a read-only disk.
    private func tryCommit(_ intent: Store.Intent, _ body: (RecordTable) throws -> Void) {
        try? contents.withStorage {
            try $0.store.commit(expecting: $0.header.generation.keyID, writing: nil, for: intent, body)
        }
    }

    private func backupSource() throws -> Source {
        try headers.withState { state in
            let storage = Result { try contents.database.storage(of: headers.load(&state)) }
            guard case .success(let storage) = storage else {
                // A managed vault has no backup, so its load error is thrown. Its authority can restore it.
                if try headers.journal.address() != nil { _ = try storage.get() }
                _ = try headers.sealedHeader(&state)
                return try Self.unkeyedSource(from: contents.database.store().snapshot())
            }
            let header = storage.header
            try header.checkPersonal(because: "has no backup", .signInInsteadOfBackup)
            storage.expireHistory()
            let root = try BackupRoot(
                in: storage.store.records.notes, under: storage.headerKey, generation: header.generation)
            return Source(
                snapshot: try storage.store.snapshot(), rescue: try RecoveryWrapper(header.rescue()).forBackup,
                protection: header.protection, root: root ?? .unkeyed)
        }
    }

    private static func unkeyedSource(from snapshot: Snapshot) throws -> Source {
        let row = try snapshot.row()
        guard try snapshot.records.notes.matchesRescueChecksum(row.rescue),
            let rescue = try? RecoveryWrapper(row.rescue)
        else {
            throw MortiseError(.damaged, "The vault's recovery wrapper is damaged.", remedy: .restoreBackup)
        }
        return Source(snapshot: snapshot, rescue: rescue.forBackup, protection: row.protection ?? .tpm, root: .unkeyed)
    }

    /// The same damage, with the names of the damaged items. Nil while the vault is locked.
    private func namedDamage(_ omissions: DamageReport, _ outcome: String, _ lease: Lease?) -> MortiseError? {
        guard let vault = lease.map({ UnlockedVault(contents: contents, lease: $0) }) ?? (try? contents.unlocked())
        else { return nil }
        let records = omissions.unnamedRecords > 0 ? try? vault.forEachRecord(outcome: outcome) { _ in } : nil
        let documents = omissions.unnamedDocuments > 0 ? try? vault.documentDamage(outcome: outcome) {} : nil
        guard records != nil || documents != nil else { return nil }
        return MortiseError(joining: [
            records, documents, DamageReport(formerVersions: omissions.formerVersions).error(outcome),
        ])
    }
}

extension UnlockedVault {
    /// Writes a backup as ``Vault/backUp(to:)`` does, but only while the vault stays unlocked.
    ///
    /// Returns an error that names what is damaged, if anything is.
    public func backUp(to write: ([UInt8]) throws -> Void) throws -> MortiseError? {
        try BackupMaker(of: contents).backUp { piece in
            try checkStillUnlocked()
            try write(piece)
        }.damage
    }
}
