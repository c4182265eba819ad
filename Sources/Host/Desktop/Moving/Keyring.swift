import MortiseSystem

/// Either end of a move: the vault, or another Secret Service.
protocol Keyring {
    associatedtype Handle

    /// Opens each collection but the session's, and lists it.
    func collections() throws -> [(handle: Handle, label: String, isDefault: Bool)]

    func makeCollection(labelled label: String, isDefault: Bool) throws -> Handle

    /// With their secrets.
    func items(in collection: Handle) throws -> [(handle: Handle, item: AppItem)]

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

    /// Where the two differ, the source's secret wins if `overwriting`. Otherwise it becomes a former version.
    init<Destination: Keyring>(from source: some Keyring, to destination: Destination, overwriting: Bool) throws {
        var present = try destination.collections()
        for collection in try source.collections() {
            // Apps get the newest item first, so the newest is copied last.
            let items = try source.items(in: collection.handle).map(\.item).sorted { $0.modified < $1.modified }
            let match = present.firstIndex {
                collection.isDefault ? $0.isDefault : !$0.isDefault && $0.label == collection.label
            }
            guard match != nil || !items.isEmpty || !collection.isDefault else { continue }
            let target =
                try match.map { present.remove(at: $0).handle }
                ?? destination.makeCollection(labelled: collection.label, isDefault: collection.isDefault)
            let earlierConflicts = conflicts.count
            for (item, twin) in Self.differences(from: items, to: try destination.items(in: target)) {
                changes += 1
                do {
                    guard let twin else {
                        try destination.add(item, to: target)
                        continue
                    }
                    if !overwriting { conflicts.append(item.label) }
                    try destination.update(twin, to: item, asFormerVersion: !overwriting)
                } catch {
                    throw MortiseError(fromBusOr: error).explained(before: "\(item.label.inert.quoted) was not copied.")
                }
            }
            guard
                Self.differences(from: items, to: try destination.items(in: target)).count == conflicts.count
                    - earlierConflicts
            else {
                throw MortiseError(
                    .failed, "The copy of \(collection.label.inert.quoted) did not read back the same.", remedy: .retry)
            }
            count += items.count
        }
    }

    /// The items that `present` lacks, each with the one there that has its attributes, if any. No item counts twice,
    /// since a keyring may have several with the same attributes.
    static func differences<Handle>(from items: [AppItem], to present: [(handle: Handle, item: AppItem)]) -> [(
        AppItem, Handle?
    )] {
        var unmatched = Dictionary(grouping: present, by: \.item.identity)
        let missing = items.filter { item in
            let same = unmatched[item.identity]?.firstIndex {
                $0.item.label == item.label && $0.item.secret.hasSameBytes(as: item.secret)
            }
            if let same { unmatched[item.identity]?.remove(at: same) }
            return same == nil
        }
        // With no attributes, only the label says that two items are one.
        return missing.map { item in
            let twin = unmatched[item.identity]?.firstIndex { !item.identity.isEmpty || $0.item.label == item.label }
            return (item, twin.flatMap { unmatched[item.identity]?.remove(at: $0).handle })
        }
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

    func items(in collection: Int64) throws -> [(handle: Int64, item: AppItem)] {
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
