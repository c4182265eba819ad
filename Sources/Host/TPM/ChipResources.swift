import MortiseEngine

/// An agent's NV indices in one chip, and the ledger that lists them. Changes are ordered to be safe against crashes.
struct ChipResources {
    let chip: Chip
    let ledgerFile: LedgerFile
    let key: StorageKey

    var ledger: Ledger { ledgerFile[key] }

    /// Defines an index at a free number. The ledger lists it first, so that it can be cleaned up after a crash.
    func define(
        _ attributes: IndexAttributes, size: Int, policy: [UInt8], secret: Secret, for binding: [UInt8] = []
    ) throws -> (index: Index, handle: Handle) {
        for _ in 0..<8 {
            let entry = Ledger.Entry(index: Index(policy: policy), binding: binding, isWanted: false)
            try ledgerFile.edit(key) { $0.entries.append(entry) }
            do {
                if let handle = try chip.define(entry.index, attributes, size: size, secret: secret) {
                    return (entry.index, handle)
                }
            } catch  where error as? TPMError == .ownerPassword || (error as? ResponseCode)?.reason == .nvSpace {
                try forget(entry.index)
                throw error
            }
            try forget(entry.index)
        }
        throw TPMError.full
    }

    /// Marks an index as complete in the ledger, and applies `change` in the same write.
    func keep(_ index: Index, _ change: (inout Ledger) -> Void = { _ in }) throws {
        try ledgerFile.edit(key) { ledger in
            for position in ledger.entries.indices where ledger.entries[position].index == index {
                ledger.entries[position].isWanted = true
            }
            change(&ledger)
        }
    }

    /// Whether the chip has room for another index. No command reports that, so this defines a trial index.
    func hasRoom() throws -> Bool {
        let trial = Index(policy: .random(count: Algorithm.digestBytes))
        try ledgerFile.edit(key) { $0.entries.append(Ledger.Entry(index: trial, binding: [], isWanted: false)) }
        let hasRoom = try nilIfFails(.nvSpace) { try chip.defineEmpty(trial) } != nil
        try removeUnwanted()
        return hasRoom
    }

    /// Removes destroyed vaults from the anchor.
    func removeDestroyedVaults() throws {
        if let found = try readAnchor(), let state = found.state,
            state.anchors.keys.contains(where: { !ledger.bindings.contains($0) })
        {
            try advanceAnchor(found) { _ in }
        }
        try ledgerFile.edit(key) { $0.needsAnchorUpdate = false }
    }

    /// Removes the indices that are no longer wanted. It needs no storage key, and on a different chip finds none.
    func removeUnwanted() throws {
        for entry in ledger.entries where !entry.isWanted {
            try chip.undefine(entry.index)
            try forget(entry.index)
        }
    }

    private func forget(_ index: Index) throws {
        try ledgerFile.edit(key) { $0.entries.removeAll { $0.index == index } }
    }
}
