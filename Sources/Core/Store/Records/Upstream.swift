/// The authority behind a managed vault, as the records see it. Nothing changes in the cache that it has not stored.
package protocol Upstream: Sendable {
    /// Runs `body` and undoes it, has the authority make the same changes to the records, and only then makes them here.
    ///
    /// `keep` makes them here, where that is not just to apply what the authority was sent.
    func submit(_ body: (Records) throws -> Void, in vault: UnlockedVault, keeping keep: (() throws -> Void)?) throws

    /// Removes a document there and then here.
    func removeDocument(_ name: Name, in vault: UnlockedVault) throws

    /// Removes a document there that is already gone from here.
    func reportRemoval(ofDocument name: Name, in vault: UnlockedVault) throws

    /// Throws at once if the authority is not there, before the person has typed or piped anything.
    func beginUpload(of name: Name, in vault: UnlockedVault) throws -> any DocumentSink

    func sync(_ vault: UnlockedVault, isUnattended: Bool, isCancelled: @escaping () -> Bool, progress: (Int) -> Void)
        throws -> SyncSummary
}

/// A document on its way to the authority, while the cache's own copy is being written.
package protocol DocumentSink {
    func append(_ bytes: UnsafeRawBufferPointer) throws

    /// Has the authority store the document, and then calls `enter` to store the cache's copy.
    func commit(then enter: () throws -> Void) throws
}

/// Notes what a write would change, for the authority to agree to first.
package final class ChangeRecorder {
    /// Rolls the rehearsal's transaction back.
    package static let over = MortiseError(.cancelled, "The rehearsal is over.")

    package var changes = ByteWriter()

    package init() {}

    func note(_ change: Change) throws {
        change.write(to: &changes)
        guard changes.count <= Limits.writeBytes else {
            throw MortiseError(
                .badInput, "A managed vault stores up to \(Limits.writeBytes >> 20) MiB of records at a time.",
                remedy: .advice("Nothing was stored. Split the file, and import each part."))
        }
    }
}

extension UnlockedVault {
    /// Fetches what has changed at a managed vault's authority, and applies all of it or none. It counts as a check-in.
    ///
    /// A sync that is cut short goes on where it stopped. One that `isUnattended` does not keep the vault from falling
    /// idle. `progress` is given the size of each page.
    @discardableResult
    public func sync(
        isUnattended: Bool = false, isCancelled: @escaping () -> Bool = { false }, progress: (Int) -> Void = { _ in }
    ) throws -> SyncSummary {
        _ = try contents.headers.membership()
        return try contents.upstream.sync(
            self, isUnattended: isUnattended, isCancelled: isCancelled, progress: progress)
    }
}
