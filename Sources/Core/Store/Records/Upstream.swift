/// The authority behind a managed vault, as the store sees it. The cache only changes after the authority has.
package protocol Upstream: Sendable {
    /// Runs `body` and rolls it back, sends its changes to the authority, and only then makes them locally.
    ///
    /// If there is a `keep`, it makes the local changes instead. Reads do not wait for a `body` that `isLong`.
    func submit(
        _ body: (Records) throws -> Void, in vault: UnlockedVault, isLong: Bool, keeping keep: (() throws -> Void)?)
        throws

    /// Removes a document at the authority, and then locally.
    func removeDocument(_ name: Name, in vault: UnlockedVault) throws

    /// Throws at once if the authority is unreachable, before the person has typed or piped anything.
    func beginUpload(of name: Name, in vault: UnlockedVault) throws -> any DocumentSink

    func sync(_ vault: UnlockedVault, isUnattended: Bool, isCancelled: @escaping () -> Bool, progress: (Int) -> Void)
        throws -> SyncSummary
}

/// A document on its way to the authority, while the cache's own copy is being written.
package protocol DocumentSink {
    func append(_ bytes: UnsafeRawBufferPointer) throws

    /// Has the authority store the document and remove `former`, both or neither. Then `enter` stores the cache's copy.
    func commit(removing former: Name?, then enter: () throws -> Void) throws
}

/// Records the changes that a write would make, so that they can be sent to the authority first.
package final class ChangeRecorder {
    /// Thrown to roll back the trial run's transaction.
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
    /// An interrupted sync resumes where it stopped. With `isUnattended` it does not reset the idle timer. `progress`
    /// receives the size of each page.
    @discardableResult
    public func sync(
        isUnattended: Bool = false, isCancelled: @escaping () -> Bool = { false }, progress: (Int) -> Void = { _ in }
    ) throws -> SyncSummary {
        _ = try contents.headers.membership()
        return try contents.upstream.sync(
            self, isUnattended: isUnattended, isCancelled: isCancelled, progress: progress)
    }
}
