import MortiseSystem

/// An item, and what its keyring calls it.
typealias KeyringItem<Handle> = (handle: Handle, item: AppItem)

/// Either end of a move: the vault, or another Secret Service.
protocol Keyring {
    associatedtype Handle

    /// Opens each collection but the session's, and lists it.
    func collections() throws -> [(handle: Handle, label: String, isDefault: Bool)]

    func makeCollection(labelled label: String, isDefault: Bool) throws -> Handle

    /// With their secrets.
    func items(in collection: Handle) throws -> [KeyringItem<Handle>]

    func add(_ item: AppItem, to collection: Handle) throws

    /// Gives an item the label and the secret of `new`. With `asFormerVersion`, it only adds that to its history, if any.
    func update(_ item: Handle, to new: AppItem, asFormerVersion: Bool) throws
}

/// Copies every item of one keyring into another, and reads it back. It removes nothing, so it can be repeated.
struct KeyringCopy {
    /// How many items the source has.
    private(set) var count = 0
    /// How many of them the destination lacked.
    private(set) var changes = 0
    /// The labels of those that lost to another secret under their attributes.
    private(set) var conflicts: [String] = []

    /// Where the two differ, the source's secret wins if `overwriting`. The other goes into the vault's history.
    init(from source: some Keyring, to destination: some Keyring, overwriting: Bool) throws {
        var present = try destination.collections()
        for collection in try source.collections() {
            // Apps get the newest item first, so the newest is copied last.
            let items = try source.items(in: collection.handle).sorted { $0.item.modified < $1.item.modified }
            let match = present.firstIndex {
                collection.isDefault ? $0.isDefault : !$0.isDefault && $0.label == collection.label
            }
            guard match != nil || !items.isEmpty || !collection.isDefault else { continue }
            let target =
                try match.map { present.remove(at: $0).handle }
                ?? destination.makeCollection(labelled: collection.label, isDefault: collection.isDefault)
            var leftOut = 0
            for (own, twin) in Self.differences(from: items, to: try destination.items(in: target)) {
                changes += 1
                do {
                    guard let twin else {
                        try destination.add(own.item, to: target)
                        continue
                    }
                    if overwriting {
                        try source.update(own.handle, to: twin.item, asFormerVersion: true)
                    } else {
                        conflicts.append(own.item.label)
                        leftOut += 1
                    }
                    try destination.update(twin.handle, to: own.item, asFormerVersion: !overwriting)
                } catch {
                    throw MortiseError(fromBusOr: error).explained(
                        before: "\(own.item.label.inert.quoted) was not copied.")
                }
            }
            guard Self.differences(from: items, to: try destination.items(in: target)).count == leftOut else {
                throw MortiseError(
                    .failed, "The copy of \(collection.label.inert.quoted) did not read back the same.", remedy: .retry)
            }
            count += items.count
        }
    }

    /// The items that `present` lacks, each with the one there that has its attributes, if any. No item counts twice,
    /// since a keyring may have several with the same attributes.
    static func differences<Own, Other>(from items: [KeyringItem<Own>], to present: [KeyringItem<Other>])
        -> [(own: KeyringItem<Own>, twin: KeyringItem<Other>?)]
    {
        var unmatched = Dictionary(grouping: present, by: \.item.identity)
        func take(for item: AppItem, where isMatch: (AppItem) -> Bool) -> KeyringItem<Other>? {
            unmatched[item.identity]?.firstIndex { isMatch($0.item) }.flatMap {
                unmatched[item.identity]?.remove(at: $0)
            }
        }
        let missing = items.filter { _, item in
            take(for: item) { $0.label == item.label && $0.secret.hasSameBytes(as: item.secret) } == nil
        }
        // With no attributes, only the label says that two items are one.
        return missing.map { own in (own, take(for: own.item) { !$0.identity.isEmpty || $0.label == own.item.label }) }
    }
}

extension VaultItems: Keyring {
    func collections() throws -> [(handle: Int64, label: String, isDefault: Bool)] {
        let standard = try collection(withAlias: "default")
        return try collectionIDs().map { ($0, try item($0, withSecret: false).label, $0 == standard) }
    }

    func makeCollection(labelled label: String, isDefault _: Bool) throws -> Int64 {
        try put(AppItem(in: AppItem.noCollection, label: label, at: now), replacing: false).id
    }

    func items(in collection: Int64) throws -> [KeyringItem<Int64>] {
        try search([], in: collection).places.reversed().map { ($0.id, try item($0.id, withSecret: true)) }
    }

    func add(_ item: AppItem, to collection: Int64) throws {
        var new = item
        new.id = 0
        new.collection = collection
        try put(new, replacing: false)
    }

    func update(_ id: Int64, to new: AppItem, asFormerVersion: Bool) throws {
        var changed = new
        changed.id = id
        changed.collection = try item(id, withSecret: false).collection
        try changed.checkSize()
        _ = try call(.putApp, flag: asFormerVersion ? .deleted : nil, input: changed.encoded)
    }

    /// Whether apps have used another keyring since the vault last served them, so that its secrets are the newer.
    ///
    /// It is noted as an alias, which no app can set, of the login collection.
    var isSuperseded: Bool { get throws { try collection(withAlias: Self.supersededAlias) != nil } }

    func setSuperseded(_ isSuperseded: Bool) throws {
        try setAlias(Self.supersededAlias, to: isSuperseded ? AppItem.loginCollection : nil)
    }

    private static let supersededAlias = "moved out"
}
