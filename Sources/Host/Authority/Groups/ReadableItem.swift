import MortiseCore

/// A record or document that a person can or could read, for deciding what to change once they have left.
struct ReadableItem {
    enum State: String {
        /// The person could read it as it is now.
        case unchanged
        case changed
        /// It was stored again, but the version that the person could read is no longer kept to compare it with.
        case unknown
        case removed
    }

    let name: Name
    let isDocument: Bool
    /// Nil for the account's own.
    let group: Name?
    var state = State.unchanged
    /// The fields of a changed record that still have the value which the person could read.
    var unchangedFields: [Name] = []
}

extension Store {
    func readableItems(of person: Account) throws -> [ReadableItem] {
        let own = try [false, true].flatMap { isDocument in
            try AccountData(store: self, account: person).names(ofDocuments: isDocument).names.map {
                ReadableItem(name: $0, isDocument: isDocument, group: nil)
            }
        }
        return try own
            + memberships(of: person).flatMap { membership in
                let last = membership.leftAt == nil && !person.isDisabled ? .max : membership.lastRevision
                return try items(of: membership.account, upTo: last).sorted { $0.name < $1.name }
            }
    }

    private func items(of group: Account, upTo last: Int64) throws -> [ReadableItem] {
        let shared = AccountData(store: self, account: group)
        var readable: [ReadableItem] = []
        var after: Int64 = 0
        while case let items = try shared.items(after: after, room: Limits.syncPageBytes), let end = items.last {
            after = end.revision
            for stored in items where stored.firstRevision <= last {
                let change = try Change(stored.change)
                var item = ReadableItem(
                    name: change.name.shared(by: group.name), isDocument: stored.isDocument, group: group.name.ownName)
                if stored.isRemoved {
                    item.state = .removed
                } else if stored.revision > last {
                    (item.state, item.unchangedFields) = try shared.compare(change, withVersionsUpTo: last)
                }
                readable.append(item)
            }
        }
        return readable
    }
}

extension AccountData {
    /// Every kept version counts, since a device keeps former versions too, and `undo` may have brought one back.
    fileprivate func compare(_ change: Change, withVersionsUpTo last: Int64) throws -> (ReadableItem.State, [Name]) {
        let query = "SELECT revision, tag, sealed FROM versions WHERE tag = $1 AND revision <= $2"
        let known = try sql.all(query, tag(of: change.name, isDocument: change.isOfDocument), last) {
            try Change(open($0))
        }
        guard !known.isEmpty else { return (.unknown, []) }
        guard case .record(_, let fields) = change else {
            return (try known.contains { try haveSameContents($0, change) } ? .unchanged : .changed, [])
        }
        let same = fields.filter { field, value in
            known.contains {
                if case .record(_, let former) = $0 { former[field]?.matches(value) == true } else { false }
            }
        }
        return same.count == fields.count ? (.unchanged, []) : (.changed, same.keys.sorted())
    }

    private func haveSameContents(_ one: Change, _ other: Change) throws -> Bool {
        guard case .document(_, let size, let first) = one, case .document(_, size, let second) = other else {
            return false
        }
        return try stride(from: 0, to: size, by: Limits.syncPageBytes).allSatisfy {
            try part(of: first, at: $0, size: size).matches(part(of: second, at: $0, size: size))
        }
    }
}
