/// Keeps a managed vault's records in step with its authority. It runs one sync or write at a time, so that they apply in order.
package final class Synchronizer: Upstream {
    private let authority: (any Authority)?
    /// A thread that needs this and one of the engine's turns takes this first.
    private let turn = Turn(())

    package init(through authority: (any Authority)?) { self.authority = authority }

    package func submit(
        _ body: (Records) throws -> Void, in vault: UnlockedVault, isLong: Bool, keeping keep: (() throws -> Void)?
    ) throws {
        try inTurn(for: vault) { session in
            let changeRecorder = ChangeRecorder()
            try vault.contents.withStorage(under: vault.lease) { storage, keys in
                if isLong { vault.contents.database.admitReaders() }
                do {
                    try storage.store.commit(expecting: keys.generation.keyID, writing: nil) { table in
                        vault.contents.database.readers.noteAttempt()
                        changeRecorder.changes = ByteWriter()
                        var records = Records(table, keys: keys)
                        records.changeRecorder = changeRecorder
                        try body(records)
                        throw ChangeRecorder.over
                    }
                } catch let error as MortiseError where error == ChangeRecorder.over {}
            }
            guard changeRecorder.changes.count > 0 else { return }
            guard let keep else { return try session.writeAndApply(changeRecorder.changes.written) }
            try session.write(changeRecorder.changes.written, then: keep)
        }
    }

    package func removeDocument(_ name: Name, in vault: UnlockedVault) throws {
        try inTurn(for: vault) { session in
            try vault.reading { try $0.catalog.require(name) }
            try session.writeAndApply(ByteWriter.secret(Change.documentRemoved(name).write))
        }
    }

    package func beginUpload(of name: Name, in vault: UnlockedVault) throws -> any DocumentSink {
        try DocumentUpload(of: name, in: vault, through: self)
    }

    package func sync(
        _ vault: UnlockedVault, isUnattended: Bool, isCancelled: @escaping () -> Bool, progress: (Int) -> Void
    )
        throws -> SyncSummary
    {
        let own = Lease(revocation: .locked, countsAsUse: !isUnattended)
        let watch = vault.lease.watch { own.revoke(because: vault.lease.revocation) }
        defer {
            own.revoke()
            extendLifetime(watch)
        }
        return try turn.take { _ in
            own.hold(try vault.lease.keys())
            return try SyncSession(for: account(of: vault), under: own, isCancelled: isCancelled).sync(
                progress: progress)
        }
    }

    func inTurn(for vault: UnlockedVault, _ body: (SyncSession) throws -> Void) throws {
        try turn.take { _ in try body(session(for: vault)) }
    }

    func session(for vault: UnlockedVault) throws -> SyncSession {
        try SyncSession(for: account(of: vault), under: vault.lease) { false }
    }

    private func account(of vault: UnlockedVault) -> ManagedAccount {
        ManagedAccount(of: vault.contents, through: authority)
    }
}
