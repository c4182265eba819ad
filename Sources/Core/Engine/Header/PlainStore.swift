/// Adapts an app's ``HeaderStore``, which needs no maintenance. Unchecked because it is only used in the header's turn.
final class PlainStore: MaintainedStore, @unchecked Sendable {
    private let store: any HeaderStore
    /// The bytes that the engine last read or wrote.
    private var known: [UInt8]?
    /// Whether a commit has failed, and may yet have taken effect.
    private var isInDoubt = false

    init(_ store: any HeaderStore) { self.store = store }

    var journalPrefix: String { store.journalPrefix }

    var hasChanged: Bool {
        do { return try store.load()?.bytes != known } catch { return MortiseError(error).code == .damaged }
    }

    func acquire() throws { try store.acquire() }

    func load() throws -> SealedHeader? {
        let header = try store.load()
        if known == nil { known = header?.bytes }
        return header
    }

    func commit(_ header: SealedHeader, alongWith work: () throws -> Void) throws {
        isInDoubt = true
        try store.commit(header, alongWith: work)
        isInDoubt = false
        known = header.bytes
    }

    func erase() throws { try store.erase() }

    func hasHeader() throws -> Bool {
        do { return try store.load() != nil } catch let error as MortiseError where error.code == .damaged {
            return true
        }
    }

    func salvageHeader() throws -> SealedHeader? { try store.load() }

    /// After a failed commit, committing the stored header again makes sure that it is durable.
    func isCertain() -> Bool {
        guard isInDoubt else { return true }
        do { try store.load().map { try store.commit($0) {} } } catch { return false }
        isInDoubt = false
        return true
    }

    func install(_ header: SealedHeader, isReplacing: Bool) throws { try commit(header) {} }

    func close() { known = nil }

    func endTurn(isLoaded: Bool) { if !isLoaded { close() } }

    func repair(after error: MortiseError) -> Bool { false }

    func didUnlock(_ loaded: LoadedHeader, with keys: VaultKeys) -> (event: VaultEvent, notice: String)? { nil }

    func sessionSecrets(_ loaded: LoadedHeader, with keys: VaultKeys) -> [Name: Secret] {
        (try? [KeyRoot.heldName: KeyRoot(for: .session, in: loaded.header, with: keys).secret]) ?? [:]
    }

    func didChange(_ loaded: LoadedHeader, rotated: Bool) -> RotationReport { RotationReport() }

    func scrub() {}

    func prepareForReplacement() {}

    func discardPrepared() {}

    func didLoad(_ loaded: LoadedHeader) {}

    func migrate(_ loaded: LoadedHeader, with keys: VaultKeys) {}

    func release() {}
}
