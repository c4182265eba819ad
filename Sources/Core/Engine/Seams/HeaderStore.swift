/// Where an ``UnlockEngine`` keeps its header. ``HeaderFile`` keeps it in one file.
///
/// The engine makes one call at a time. The header is encrypted and authenticated, so the store need keep no secret.
public protocol HeaderStore: Sendable {
    /// The path prefix of a few small files that must outlive the header, such as the mark of an erasure.
    var journalPrefix: String { get }

    /// Takes the store for this process, unless it has it already. Throws if another process has.
    func acquire() throws

    /// The header that was last committed, or nil if there is none.
    func load() throws -> SealedHeader?

    /// Runs `work`, and unless that throws replaces the header, durably. A crash must leave the old one or the new.
    ///
    /// `work` rotates the ``Payload``. A store that has transactions runs it in the same one.
    func commit(_ header: SealedHeader, alongWith work: () throws -> Void) throws

    /// Removes the header, and whatever lies under its keys. After a crash it is called again.
    func erase() throws
}

/// A header store that also holds a payload, and so needs maintenance. All calls are made in the header's turn.
package protocol MaintainedStore: HeaderStore {
    /// Whether another program has changed what was loaded.
    var hasChanged: Bool { get }

    /// Whether there is a header, in whatever state.
    func hasHeader() throws -> Bool

    /// The header alone, even of a store that is too damaged to use.
    func salvageHeader() throws -> SealedHeader?

    /// Whether the last commit is known to be durable. Until it is, nothing outside the store may change to match it.
    func isCertain() -> Bool

    /// Overwrites data that was just destroyed and is still in a file. Best effort.
    func scrub()

    /// Mends what made a commit fail, if it can. Returns whether the commit is worth repeating.
    func repair(after error: MortiseError) throws -> Bool

    /// Makes sure that the present vault stays whole if its replacement is interrupted.
    func prepareForReplacement() throws

    /// Makes a new vault the one in use, after ``Provisioner`` has had its contents prepared.
    func install(_ header: SealedHeader, isReplacing: Bool) throws

    /// Removes what was prepared for a vault that was never installed.
    func discardPrepared() throws

    func didLoad(_ loaded: LoadedHeader)

    /// Makes the repairs that need the keys. Returns an event and a notice, if it repaired anything.
    func didUnlock(_ loaded: LoadedHeader, with keys: VaultKeys) -> (event: VaultEvent, notice: String)?

    /// The secrets to hold for the session, by name. Whatever cannot be read is left out, so that it stops no unlock.
    func sessionSecrets(_ loaded: LoadedHeader, with keys: VaultKeys) -> [Name: Secret]

    /// Migrates the payload of a format 1 vault, before its header is stored in format 2.
    func migrate(_ loaded: LoadedHeader, with keys: VaultKeys) throws

    /// Is called after a change of factors or policy has been committed.
    func didChange(_ loaded: LoadedHeader, rotated: Bool) -> RotationReport

    /// Is called at the end of each turn. If no header is loaded, the store must close its files.
    func endTurn(isLoaded: Bool)

    /// Forgets what it has read, so that the next load starts afresh.
    func close()

    /// Undoes ``acquire()``.
    func release()
}

/// What a rotation found.
package struct RotationReport: Sendable {
    package var damagedCount = 0
    /// What the person should be told.
    package var notices: [String] = []

    package init() {}
}
