/// Encrypts apps' items. Its key opens nothing else, and so may be held behind a locked screen.
struct AppItemCipher {
    /// The name of a personal vault's key among the ``SessionKeys``.
    static let heldName = Name(stored: [2])

    let key: TransientKey<Role.AppItems>

    func row(of item: AppItem) -> AppItemTable.Row {
        let sealed = key.sealPadded(ByteWriter.secret(item.write), in: Self.context(of: item.id))
        return AppItemTable.Row(
            id: item.id, parent: item.collection, sealed: sealed, checksum: Checksum.of(sealed, after: item.id))
    }

    /// Nil if it is damaged.
    func item(in row: AppItemTable.Row) -> AppItem? {
        key.openPadded(row.sealed, in: Self.context(of: row.itemID)).flatMap {
            try? ByteReader.decode($0, AppItem.init(from:))
        }
    }

    /// The same version under another key. Nil if it is damaged.
    func row(_ row: AppItemTable.Row, under next: AppItemCipher) -> AppItemTable.Row? {
        guard var moved = item(in: row).map(next.row) else { return nil }
        moved.id = row.id
        moved.parent = row.parent
        return moved
    }

    /// It names no vault, since a managed vault's items outlive their vault.
    static func context(of id: Int64) -> Context {
        Context(purpose: .appItem, vaultID: [], keyID: [], object: ByteWriter.bytes { $0.i64(id) })
    }
}

extension AppItemCipher {
    /// `root` is a personal vault's account key, or a managed vault's named key for apps.
    init(under root: Secret) throws { key = try TransientKey(Purpose.appItemKey.derive(root)) }
}

/// Finds items by keyed digests of their attributes. The key comes from the device, so this works while locked.
struct AppItemIndex {
    /// In place of the digests of an item that cannot be read.
    private static let unknown: Int64 = 0

    private let table: RecordTable
    private let key: Secret

    init(of table: RecordTable, headerKey: HeaderKey) {
        self.table = table
        key = Purpose.appIndexKey.derive(headerKey.secret)
    }

    /// False after a restore, a repair or a new device key, until ``rebuild(with:)``.
    var isCurrent: Bool { get throws { try table.appItems.isEmpty || table.notes.value(.appIndex) == identifier } }

    func ids(having attributes: Set<AppItem.Attribute>) throws -> [Int64] {
        try table.appItems.ids(indexedUnder: attributes.map(digest))
    }

    func add(_ item: AppItem) throws {
        try table.appItems.unindex(item.id, from: Self.unknown)
        for attribute in item.attributes { try table.appItems.index(item.id, under: digest(of: attribute)) }
        if try table.notes.value(.appIndex) != identifier { try table.notes.set(.appIndex, to: identifier) }
    }

    func remove(_ item: AppItem) throws {
        for attribute in item.attributes { try table.appItems.unindex(item.id, from: digest(of: attribute)) }
    }

    func rebuild(with cipher: AppItemCipher) throws {
        try table.appItems.clearIndex()
        try table.notes.set(.appIndex, to: identifier)
        for id in try table.appItems.ids() where id > 0 {
            try table.appItems.row(id).flatMap(cipher.item).map(add) ?? table.appItems.index(id, under: Self.unknown)
        }
    }

    /// Whether an item was damaged when the index was made, so that any search might have found it.
    var hasUnknownItem: Bool {
        get throws {
            try table.appItems.ids(indexedUnder: [Self.unknown]).contains { try table.appItems.parent(of: $0) != nil }
        }
    }

    private var identifier: [UInt8] { Purpose.appAttribute.digest(key) }

    private func digest(of attribute: AppItem.Attribute) -> Int64 {
        Purpose.appAttribute.derive(key, Secret(copying: attribute.name), Secret(copying: attribute.value))
            .withExposedBytes { Int64(bigEndian: $0.loadUnaligned(as: Int64.self)) }
    }
}
