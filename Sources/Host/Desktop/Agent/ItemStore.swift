import Glibc
import MortiseSystem
import MortiseWire

/// Where items are kept: in the vault, or for the session collection in this process.
protocol ItemStore {
    /// The newest first. With no `collection`, it searches all of them.
    func search(_ attributes: Set<AppItem.Attribute>, in collection: Int64?) throws -> AppSearchResult

    func item(_ id: Int64, withSecret: Bool) throws -> AppItem

    /// Stores a new item if its ID is 0, and otherwise a new version. Returns it as it is stored.
    @discardableResult
    func put(_ item: AppItem, replacing: Bool) throws -> AppItem

    func remove(_ id: Int64) throws
}

/// The apps' secrets in the vault. Nothing of them is kept here.
struct VaultItems: ItemStore {
    /// The app for which this asks, for the log.
    var process: pid_t?

    func search(_ attributes: Set<AppItem.Attribute>, in collection: Int64?) throws -> AppSearchResult {
        try AppItem(in: 0, label: "", attributes: attributes, at: 0).checkSize()
        var request = Request(.searchApps, [.collection: collection.map(String.init)])
        request.add(.attributes, Array(attributes).encoded)
        return try AppSearchResult(encoded: AgentClient().call(request))
    }

    func item(_ id: Int64, withSecret: Bool) throws -> AppItem {
        guard let item = try items([id], withSecrets: withSecret).first else { throw MortiseError.noAppItem }
        return item
    }

    /// Those that exist.
    func items(_ ids: [Int64], withSecrets: Bool) throws -> [AppItem] {
        let batch = Limits.requestArguments / 2
        var bytes = 0
        return try stride(from: 0, to: ids.count, by: batch).flatMap { start in
            var request = Request(.getApp, [.process: process.map(String.init), .reveal: withSecrets ? "" : nil])
            for id in ids.dropFirst(start).prefix(batch) { request.add(.item, String(id)) }
            let reply = try AgentClient().call(request)
            bytes += reply.count
            guard bytes <= Limits.busBytes else { throw MortiseError.tooManySecrets }
            return try [AppItem](encoded: reply)
        }
    }

    @discardableResult
    func put(_ item: AppItem, replacing: Bool) throws -> AppItem {
        try item.checkSize()
        return try AppItem(encoded: call(.putApp, flag: replacing ? .replace : nil, input: item.encoded))
    }

    func remove(_ id: Int64) throws { _ = try call(.removeApp, id: id) }

    /// The IDs of the collections, the oldest first.
    func collectionIDs() throws -> [Int64] {
        Set(try search([], in: AppItem.noCollection).places.map(\.id) + [AppItem.loginCollection]).sorted()
    }

    func collection(withAlias alias: String) throws -> Int64? {
        try search([AppItem.Attribute(alias: alias)], in: AppItem.noCollection).places.first?.id
            ?? (["default", "login"].contains(alias) ? AppItem.loginCollection : nil)
    }

    /// Gives an alias to one collection, or with nil to none.
    func setAlias(_ alias: String, to id: Int64?) throws {
        let attribute = AppItem.Attribute(alias: alias)
        let holders = try search([attribute], in: AppItem.noCollection).places.map(\.id)
        for changed in [id].compactMap(\.self) + holders.filter({ $0 != id }) {
            var collection = try item(changed, withSecret: false)
            if changed == id {
                collection.attributes.insert(attribute)
            } else {
                collection.attributes.remove(attribute)
            }
            try put(collection, replacing: false)
        }
    }

    func call(_ operation: Request.Operation, id: Int64? = nil, flag: Request.Argument? = nil, input: Secret? = nil)
        throws -> Secret
    {
        var request = Request(operation, [.item: id.map(String.init), .process: process.map(String.init)])
        if let flag { request.set(flag, if: true) }
        return try AgentClient().call(request, input: input)
    }
}

/// The session collection, which never locks, and ends with this process.
final class SessionItems: ItemStore {
    private var items: [Int64: AppItem] = [:]
    private var lastID: Int64 = 0
    private var bytes = 0

    func search(_ attributes: Set<AppItem.Attribute>, in _: Int64?) -> AppSearchResult {
        let ids = items.filter { attributes.isSubset(of: $0.value.attributes) }.keys.sorted(by: >)
        return AppSearchResult(
            isOpen: true, places: ids.map { AppItemPlace(id: $0, collection: AppItem.sessionCollection) })
    }

    func item(_ id: Int64, withSecret _: Bool) throws -> AppItem {
        if id == AppItem.sessionCollection { return AppItem(in: AppItem.noCollection, label: "Session", at: 0) }
        guard let item = items[id] else { throw MortiseError.noAppItem }
        return item
    }

    func put(_ item: AppItem, replacing: Bool) throws -> AppItem {
        try item.checkSize()
        guard item.collection == AppItem.sessionCollection else { throw Self.fixed }
        var new = item
        let old = new.id != 0 ? items[new.id] : replacing ? items.values.first { $0.identity == item.identity } : nil
        let growth = Self.size(of: new) - (old.map(Self.size) ?? 0)
        guard bytes + growth <= Limits.sessionCollectionBytes else {
            throw MortiseError(
                .badInput, "The session collection holds up to \(Limits.sessionCollectionBytes >> 20) MiB.")
        }
        lastID += 1
        new.id = old?.id ?? lastID
        new.created = old?.created ?? new.created
        items[new.id] = new
        bytes += growth
        return new
    }

    func remove(_ id: Int64) throws {
        guard id != AppItem.sessionCollection else { throw Self.fixed }
        guard let item = items.removeValue(forKey: id) else { throw MortiseError.noAppItem }
        bytes -= Self.size(of: item)
    }

    private static let fixed = MortiseError(.refused, "The session collection itself cannot be changed.")

    /// About what it takes in memory, which for a small item is mostly bookkeeping.
    private static func size(of item: AppItem) -> Int { item.encoded.count + 512 + 128 * item.attributes.count }
}
