/// Writes a vault's backups, and tells how a file stands to the vault.
package struct BackupMaker: EngineTask {
    /// What a backup is made from. Getting it takes no key, so the device key may be gone.
    private struct Source: Sendable {
        let snapshot: Snapshot
        let rescue: Rescue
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

    /// With `factors`, it is a vault on its way to another agent. The keys of `lease` serve only to name what is damaged.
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
                var dump = BackupDump(of: source.snapshot, documents: documents, to: send)
                try dump.writeContents()
                return (dump.summary, dump.omissions)
            } consume: { (frame: Secret) in
                try write(writer.seal(encoded: frame))
            }
            guard source.snapshot.isIntact else {
                throw MortiseError(.failed, "The vault's file was rewritten during the backup.", remedy: .retry)
            }
            summary.damage = omissions.error(outcome).map {
                naming(omissions, outcome, lease) ?? MortiseError(.damaged, $0.message, remedy: .inspectDamage)
            }
            try write(writer.seal(.end(lineage: summary.damage == nil ? lineage : [])))
            if summary.damage == nil { contents.backedUpState.withLock { $0 = lineage.first } } else { forgetLineage() }
            return summary
        }
    }

    /// Notes that the last backup is safely stored.
    package func recordBackup() { contents.backedUpState.withLock { $0 }.map(recordBackup(of:)) }

    /// The same for the backup with these first bytes, if the vault descends from it.
    package func recordBackup(startingWith start: Secret) throws {
        guard [.current, .ancestor].contains(try relation(toBackupStartingWith: start)) else { return }
        BackupIdentity(ofBackupStartingWith: start)?.state.map(recordBackup(of:))
    }

    private func recordBackup(of state: ContentState) {
        let time = clock.now().wallTime.components.seconds
        try? contents.withStorage { storage in
            try storage.store.commit(expecting: storage.header.generation.keyID, writing: nil, for: .bookkeeping) {
                try $0.notes.set(.lastBackup, to: LastBackup(time: time, state: state).encoded)
            }
        }
    }

    /// How a file stands to this vault, given its first ``BackupOrigin/length`` bytes.
    package func relation(toBackupStartingWith start: Secret) throws -> BackupRelation {
        let source = try backupSource()
        return try BackupIdentity(ofBackupStartingWith: start)?
            .relation(toVaultWith: source.rescue, lineage: source.snapshot.records.lineage.states()) ?? .notABackup
    }

    /// Whether a backup that was made since the last rotation is whole, and still as it was written. It asks for no key.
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

    /// However the damage is dealt with, no later backup may then replace one that still has what it struck.
    private func forgetLineage() {
        try? contents.withStorage { storage in
            try storage.store.commit(expecting: storage.header.generation.keyID, writing: nil, for: .essential) {
                try $0.lineage.forget()
            }
        }
    }

    private func backupSource() throws -> Source {
        try headers.withState { state in
            let storage = Result { try contents.database.storage(of: headers.load(&state)) }
            guard case .success(let storage) = storage else {
                // A managed vault's trouble is for its authority to mend.
                if try headers.journal.address() != nil { _ = try storage.get() }
                _ = try headers.sealedHeader(&state)
                return try Self.unkeyedSource(from: contents.database.store().snapshot())
            }
            let header = storage.header
            try header.checkPersonal(
                because: "has no backup", .advice("Its authority holds the data, and `mortise sign-in` brings it back.")
            )
            storage.expireHistory()
            let root = try BackupRoot(
                in: storage.store.records.notes, under: storage.headerKey, generation: header.generation)
            return Source(
                snapshot: try storage.store.snapshot(), rescue: try Rescue(header.rescue()).forBackup,
                protection: header.protection, root: root ?? .unkeyed)
        }
    }

    private static func unkeyedSource(from snapshot: Snapshot) throws -> Source {
        let row = try snapshot.row()
        guard try snapshot.records.notes.vouchesForRescue(row.rescue), let rescue = try? Rescue(row.rescue) else {
            throw MortiseError(.damaged, "The vault's recovery wrapper is damaged.", remedy: .restoreBackup)
        }
        return Source(snapshot: snapshot, rescue: rescue.forBackup, protection: row.protection ?? .tpm, root: .unkeyed)
    }

    /// The same damage with the names of what it struck. Nil while the vault is locked.
    private func naming(_ omissions: BackupDump.Omissions, _ outcome: String, _ lease: Lease?) -> MortiseError? {
        guard let vault = lease.map({ UnlockedVault(contents: contents, lease: $0) }) ?? (try? contents.unlocked())
        else { return nil }
        let records = omissions.records > 0 ? try? vault.forEachRecord(outcome: outcome) { _ in } : nil
        let documents = omissions.documents > 0 ? try? vault.documentDamage(outcome: outcome) {} : nil
        return MortiseError(joining: records, documents).flatMap {
            MortiseError(joining: $0, omissions.formerError(outcome))
        }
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
