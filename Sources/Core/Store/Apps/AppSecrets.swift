/// What apps keep in a vault through the desktop. It has the lifetime `session`, and is apart from all else.
///
/// A personal vault encrypts it under a key that rotates with the account key. A managed vault never sends it to the
/// authority, and encrypts it under a named key, so that it can be written offline and outlives a reset.
package struct AppSecrets {
    package static let namedKey = "mortise/apps"
    private static let lostKey = MortiseError(
        .unavailable, "The vault lacks the key of its apps' secrets.", remedy: .undoAppKey)

    private let contents: VaultContents

    package init(of contents: VaultContents) { self.contents = contents }

    /// Whether items can be read and written now.
    package var isOpen: Bool { (try? contents.withStorage(cipher(for:))) != nil }

    /// The items that have all these attributes, the newest first. With no `collection`, it searches all of them.
    ///
    /// It works while the vault is locked, and throws wherever "none" might be untrue.
    package func search(_ attributes: Set<AppItem.Attribute>, in collection: Int64?) throws -> [AppItemPlace] {
        try withStorage { storage in
            let table = storage.store.records.appItems
            if !attributes.isEmpty, try !storage.appIndex.isCurrent { _ = try items(in: storage) }
            let ids =
                try attributes.isEmpty
                ? collection.map(table.children) ?? table.ids() : storage.appIndex.ids(having: attributes)
            if ids.isEmpty, !attributes.isEmpty, collection != AppItem.noCollection, try storage.appIndex.hasUnknownItem
            {
                throw MortiseError.damagedAppItem
            }
            return try ids.sorted(by: >).compactMap { id in
                guard id > 0,
                    let parent = try attributes.isEmpty ? collection ?? table.parent(of: id) : table.parent(of: id),
                    collection.map({ $0 == parent }) ?? (parent != AppItem.noCollection)
                else { return nil }
                return AppItemPlace(id: id, collection: parent)
            }
        }
    }

    /// An item, a collection, or with a negative ID a former version.
    package func itemIfPresent(_ id: Int64) throws -> AppItem? {
        try withStorage { storage in
            let items = try items(in: storage)
            return try id == AppItem.loginCollection || items.table.parent(of: id) != nil ? items.item(id) : nil
        }
    }

    /// The IDs of former versions, the newest first. Each is the negative of when it ended, in microseconds.
    package func formerIDs() throws -> [Int64] {
        try withStorage { storage in
            storage.expireAppItems()
            return try storage.store.records.appItems.formerIDs()
        }
    }

    /// What a log calls an item, which may have been removed since.
    package func label(of id: Int64) throws -> String {
        try withStorage { storage in
            let items = try items(in: storage)
            return try items.item(items.table.row(id)?.id ?? items.table.children(of: id).first ?? id).label
        }
    }

    /// With `asFormerVersion`, it only adds to the history of the item with that ID.
    package func put(_ item: AppItem, replacing: Bool, asFormerVersion: Bool) throws -> AppItem {
        try prepare()
        return try writing(.storing) { items, table in
            var stored = item
            try contents.growing(table) {
                if asFormerVersion {
                    try items.addFormerVersion(item)
                } else {
                    stored = try items.put(item, replacing: replacing)
                }
            }
            return stored
        }
    }

    package func remove(_ id: Int64) throws { try writing(.essential) { items, _ in try items.remove(id) } }

    package func undo(_ formerID: Int64) throws -> AppItem {
        try writing(.storing) { items, _ in try items.undo(formerID) }
    }

    /// Makes a managed vault's key for apps if it has none. That takes the authority, and an unlocked vault.
    package func prepare() throws {
        let name = try Name(ofKey: Self.namedKey)
        guard try contents.headers.header().membership != nil, contents.sessionKey(named: name) == nil else { return }
        guard try contents.withStorage({ try $0.store.records.appItems.isEmpty }) else { throw Self.lostKey }
        let use = StoredKey.Dependent(title: "apps' secrets")
        _ = try contents.unlocked().addIfAbsent(StoredKey(named: name, lifetime: .session, use: use))
    }

    /// How many current items there are, not counting collections.
    package func count() throws -> Int {
        try contents.withStorage { storage in
            guard storage.store.hasAppItems else { return 0 }
            let table = storage.store.records.appItems
            return try table.ids().count { $0 > 0 } - table.children(of: AppItem.noCollection).count
        }
    }

    /// An error that counts the damaged items, if there are any.
    package func damage() throws -> MortiseError? {
        guard try count() > 0 else { return nil }
        return try withStorage { storage in
            let items = try items(in: storage)
            var report = DamageReport()
            let isWhole = try items.table.forEachRow {
                if $0.id > 0, items.cipher.item(in: $0) == nil { report.appItems += 1 }
            }
            if !isWhole { report.appItems += 1 }
            return report.error("cannot be read")
        }
    }

    private func withStorage<Value>(_ body: (Storage) throws -> Value) throws -> Value {
        contents.lockState.lockIfIdle()
        try contents.headers.checkUsable()
        try contents.headers.checkFresh()
        return try contents.withStorage { storage in
            guard storage.store.hasAppItems else { throw MortiseError.locked }
            return try body(storage)
        }
    }

    private func writing<Value>(_ intent: Store.Intent, _ body: (AppItems, RecordTable) throws -> Value) throws -> Value
    {
        try withStorage { storage in
            // A reset may have copied the items already, and a write would be lost with this database.
            guard contents.engine.provisioning.take(within: .zero, { _ in true }) == true else {
                throw MortiseError(.unavailable, "The vault is being set up anew.", remedy: .retry)
            }
            let cipher = try items(in: storage).cipher
            var result: Value?
            try storage.store.commit(expecting: storage.header.generation.keyID, writing: nil, for: intent) { table in
                result = try body(storage.appItems(in: table, under: cipher), table)
            }
            guard let result else { throw MortiseError.changedMeanwhile }
            return result
        }
    }

    private func items(in storage: Storage) throws -> AppItems {
        let cipher = try cipher(for: storage)
        try storage.updateAppIndex(with: cipher)
        return storage.appItems(in: storage.store.records, under: cipher)
    }

    private func cipher(for storage: Storage) throws -> AppItemCipher {
        guard let held = contents.lockState.sessionKeys else { throw MortiseError.locked }
        guard storage.header.membership == nil else {
            if let key = contents.sessionKey(named: try Name(ofKey: Self.namedKey)) {
                return try AppItemCipher(under: key.secret)
            }
            guard try storage.store.records.appItems.isEmpty else { throw Self.lostKey }
            // There is nothing to decrypt, and a write makes the real key first.
            return AppItemCipher(key: TransientKey())
        }
        return try ByteReader.decode(held[AppItemCipher.heldName] ?? Secret(copying: [])) { reader in
            // Another copy of the vault may have been put in its place since the unlock.
            guard reader.remaining > 0, try reader.bytes() == storage.header.generation.keyID else {
                throw MortiseError.locked
            }
            return AppItemCipher(key: try TransientKey(reader.secret()))
        }
    }
}
