import MortiseCore
import MortiseWire

/// Serves one request about apps' secrets, which the desktop service makes for them.
struct AppHandler: Handler {
    private static let mostNamed = 20

    let context: RequestContext

    private var secrets: AppSecrets { get throws { AppSecrets(of: try vault.contents) } }

    func search() throws -> (any Report)? {
        let secrets = try secrets
        let attributes = try request.bytes(.attributes).map([AppItem.Attribute].init(encoded:)) ?? []
        let places = try secrets.search(Set(attributes), in: request.number(.collection).map(Int64.init))
        return try reply(AppSearchResult(isOpen: secrets.isOpen, places: places))
    }

    /// An item that does not exist is left out.
    func get() throws -> (any Report)? {
        var items: [AppItem] = []
        var bytes = 0
        for id in try request.texts(.item).compactMap({ Int64($0) }) where id > 0 {
            guard var item = try secrets.itemIfPresent(id) else { continue }
            if !request.has(.reveal) { item.secret = Secret(copying: []) }
            bytes += item.encoded.count
            guard bytes <= Limits.busBytes else { throw MortiseError.tooManySecrets }
            items.append(item)
        }
        if request.has(.reveal) { logReading(items.map(\.id)) }
        return try reply(items)
    }

    /// Returns the item as it is stored, without its secret.
    func put() throws -> AppItem {
        let new = try Upload(from: connection).secret(upTo: Limits.fieldBytes + 2 * Limits.appTextBytes)
        var item = try secrets.put(
            AppItem(encoded: new), replacing: request.has(.replace), asFormerVersion: request.has(.deleted))
        noteChange("wrote", item.id)
        item.secret = Secret(copying: [])
        return item
    }

    func remove() throws {
        try secrets.remove(id)
        noteChange("removed", try id)
    }

    func history() throws {
        let secrets = try secrets
        _ = try vault.unlocked()
        var listedItems: Set<Int64> = []
        let versions = try secrets.formerIDs().map { id in
            let former = try? secrets.itemIfPresent(id)
            // A removal ended only the newest version of an item that is gone.
            let isRemoved =
                former.map { listedItems.insert($0.id).inserted && (try? secrets.itemIfPresent($0.id)) == nil } ?? false
            return FormerAppItem(version: -id, isRemoved: isRemoved, label: former?.label ?? "(damaged)")
        }
        try output.write(versions.encoded)
    }

    func undo() throws {
        _ = try vault.unlocked()
        noteChange("brought back", try secrets.undo(-id).id)
    }

    /// The connection is closed once the result is out of date.
    func follow() throws -> VaultSnapshot {
        // A managed vault needs its authority for this, which may be out of reach by the time of the first write.
        if try vault.lockState.isUnlocked { userState.followers.prepareApps(in: try vault) }
        return try userState.followers.add(connection)
    }

    private var id: Int64 { get throws { Int64(try request.number(.item) ?? 0) } }

    /// A small one is the request's result, which wakes the client only once. A large one is sent as data.
    private func reply(_ report: some Report) throws -> (any Report)? {
        guard case let encoded = report.encoded, encoded.count > Message.chunkBytes else { return report }
        try output.write(encoded)
        return nil
    }

    /// An app that reads a whole keyring must not push the rest out of the log.
    private func logReading(_ ids: [Int64]) {
        guard ids.count <= Self.mostNamed else { return changes.add("read \(plain: String(ids.count)) app secrets") }
        for id in ids
        where userState.releases.isNew(Name(stored: ByteWriter.bytes { $0.i64(id) }), to: context.askingProcess) {
            log("read", id)
        }
    }

    private func noteChange(_ verb: String, _ id: Int64) {
        log(verb, id)
        userState.folders.noteChange()
    }

    /// The log's keys are gone behind a locked screen, so it has the item's ID, and its reader looks up the label.
    private func log(_ verb: String, _ id: Int64) {
        changes.add("\(plain: verb) the app secret \(token: LogReader.appTokenPrefix + String(id))")
    }
}
