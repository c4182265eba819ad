// What unlocking, rotating, expiry and a reset do to apps' items.
extension Storage {
    var appIndex: AppItemIndex { AppItemIndex(of: store.records, headerKey: headerKey) }

    func appItems(in table: RecordTable, under cipher: AppItemCipher) -> AppItems {
        AppItems(
            table: table.appItems, index: AppItemIndex(of: table, headerKey: headerKey), cipher: cipher,
            keptVersions: header.policy.keepVersions, now: clock.now().wallTime.milliseconds * 1000)
    }

    func updateAppIndex(with cipher: AppItemCipher) throws {
        guard try !appIndex.isCurrent else { return }
        try store.commit(expecting: header.generation.keyID, writing: nil, for: .bookkeeping) {
            try AppItemIndex(of: $0, headerKey: headerKey).rebuild(with: cipher)
        }
    }

    /// Brings the index up to date, and returns what a personal vault must hold for the session.
    func openAppItems(with keys: VaultKeys) throws -> Secret? {
        let isPersonal = header.membership == nil
        let named = try Name(ofKey: AppSecrets.namedKey)
        let root =
            isPersonal
            ? keys.account.secret
            : try Records(store.records, keys: keys).keys().sound.first { $0.name == named }?.secret
        guard let cipher = try root.map(AppItemCipher.init(under:)) else { return nil }
        try? updateAppIndex(with: cipher)
        guard isPersonal else { return nil }
        return ByteWriter.secret { writer in
            writer.bytes(keys.generation.keyID)
            writer.secret(cipher.key.secret)
        }
    }

    /// Every former version expires as a removed record does. Best effort.
    func expireAppItems() {
        guard !header.isOlderCopy else { return }
        let end = header.policy.keepVersions == 0 ? .max : max(0, retention.removedBy) * 1_000_000
        if (try? destroyFormerAppItems(endedBy: end)) ?? 0 > 0 { store.scrub() }
    }

    /// Returns how many there were.
    func destroyFormerAppItems(endedBy time: Int64 = .max) throws -> Int {
        let ids = store.hasAppItems ? try store.records.appItems.formerIDs(endedBy: time) : []
        guard !ids.isEmpty else { return 0 }
        try store.commit(expecting: header.generation.keyID, writing: nil, for: .essential) {
            try ids.forEach($0.appItems.delete)
        }
        return ids.count
    }
}

extension AppItemTable {
    /// Re-encrypts a personal vault's items, and returns how many are damaged. Those are kept too.
    func rotate(_ rotation: KeyRotation) throws -> Int {
        let old = try AppItemCipher(under: rotation.old.account.secret)
        let new = try AppItemCipher(under: rotation.new.account.secret)
        var damaged = 0
        for id in try ids() {
            try rotation.lease.check()
            guard var row = try row(id) else { throw Database.malformed }
            if let moved = old.row(row, under: new) {
                row = moved
            } else {
                damaged += id > 0 ? 1 : 0
                row.checksum = Checksum.ofDamaged
                row.retired = rotation.old.retire(
                    row.retired, of: AppItemCipher.context(of: row.itemID).object, under: rotation.new)
            }
            try write(row)
        }
        return damaged
    }
}

extension VaultContents {
    /// Copies apps' items into the vault that is to replace this one. It needs no key, not even the device's.
    package func carryAppItems(to records: Records) throws {
        try headers.withState { _ in
            guard let store = try? database.store(), store.hasAppItems else { return }
            try store.records.appItems.copy(to: records.table.appItems)
        }
    }
}
