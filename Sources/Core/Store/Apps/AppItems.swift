/// Reads and writes apps' items. It lives for one database access.
struct AppItems {
    let table: AppItemTable
    let index: AppItemIndex
    let cipher: AppItemCipher
    let keptVersions: Int
    /// In microseconds since 1970.
    let now: Int64

    func item(_ id: Int64) throws -> AppItem {
        guard let row = try table.row(id) else {
            guard id == AppItem.loginCollection else { throw MortiseError.noAppItem }
            var login = AppItem(in: AppItem.noCollection, label: "Login", at: 0)
            login.id = id
            return login
        }
        guard let item = cipher.item(in: row) else { throw MortiseError.damagedAppItem }
        return item
    }

    /// Stores a new item, or a new version of one. With `replacing`, a new item takes the place of one with its identity.
    func put(_ new: AppItem, replacing: Bool) throws -> AppItem {
        var new = new
        try new.checkSize()
        guard new.id >= 0, try new.collection == AppItem.noCollection || isCollection(new.collection) else {
            throw MortiseError.noAppItem
        }
        guard let old = try new.id != 0 ? item(new.id) : replacing ? twin(of: new) : nil else {
            new.id = try table.nextID(at: now)
            return try insert(new)
        }
        guard old.collection == new.collection else { throw MortiseError.noAppItem }
        new.id = old.id
        new.created = old.created
        // Apps store the same secret at each start, which must not push real versions out.
        if old.secret.matches(new.secret), old.attributes == new.attributes,
            old.label.utf8.elementsEqual(new.label.utf8),
            old.contentType == new.contentType
        {
            return old
        }
        // A collection's attributes are only its aliases, and a change to those is no version to go back to.
        if old.collection == AppItem.noCollection, old.label.utf8.elementsEqual(new.label.utf8) {
            try index.remove(old)
        } else {
            try retire(old.id)
        }
        return try insert(new)
    }

    func addFormerVersion(_ version: AppItem) throws {
        try version.checkSize()
        guard version.id > 0, try table.parent(of: version.id) == version.collection else {
            throw MortiseError.noAppItem
        }
        try keep(cipher.row(of: version))
    }

    /// Removes an item, or a collection with its items.
    func remove(_ id: Int64) throws {
        guard id > 0, try id == AppItem.loginCollection || table.parent(of: id) != nil else {
            throw MortiseError.noAppItem
        }
        for child in try table.children(of: id) where child > 0 { try retire(child) }
        try retire(id)
    }

    /// Makes a former version the current one, and brings its collection back too if that was removed.
    func undo(_ formerID: Int64) throws -> AppItem {
        guard formerID < 0 else { throw MortiseError.noAppItem }
        var former = try item(formerID)
        if former.collection != AppItem.noCollection, try !isCollection(former.collection) {
            if let newest = try table.children(of: former.collection).first {
                _ = try undo(newest)
            } else {
                former.collection = AppItem.loginCollection
            }
        }
        try retire(former.id)
        return try insert(former)
    }

    private func isCollection(_ id: Int64) throws -> Bool {
        try id == AppItem.loginCollection || id > 0 && table.parent(of: id) == AppItem.noCollection
    }

    private func twin(of new: AppItem) throws -> AppItem? {
        let candidates = try new.identity.isEmpty ? table.children(of: new.collection) : index.ids(having: new.identity)
        return try candidates.sorted(by: >).lazy.compactMap { $0 > 0 ? try table.row($0).flatMap(cipher.item) : nil }
            .first { $0.collection == new.collection && $0.identity == new.identity }
    }

    private func insert(_ item: AppItem) throws -> AppItem {
        try table.write(cipher.row(of: item))
        try index.add(item)
        return item
    }

    /// Keeps the current version, if there is one, as a former one.
    private func retire(_ id: Int64) throws {
        guard let row = try table.row(id) else { return }
        try cipher.item(in: row).map(index.remove)
        try table.delete(id)
        try keep(row)
    }

    private func keep(_ current: AppItemTable.Row) throws {
        var former = current
        former.id = try table.nextFormerID(at: now)
        former.parent = current.id
        try table.write(former)
        try table.children(of: current.id).filter { $0 < 0 }.dropFirst(keptVersions).forEach(table.delete)
    }
}

extension MortiseError {
    static let damagedAppItem = MortiseError(.damaged, "An app's secret is damaged.", remedy: .mendAppItems)
}
