import MortiseEngine

/// What an agent has in a chip, and the journal that says so, changed in an order that a crash cannot spoil.
struct ChipResources {
    let chip: Chip
    let journal: Journal
    let key: StorageKey

    var ledger: Ledger { journal[key] }

    /// Defines an index at a free number. It is noted first, so that it is found again whatever happens.
    func define(
        _ attributes: IndexAttributes, size: Int, policy: [UInt8], secret: Secret, for binding: [UInt8] = []
    ) throws -> (index: Index, handle: Handle) {
        for _ in 0..<8 {
            let entry = Ledger.Entry(index: Index(policy: policy), binding: binding, isWanted: false)
            try journal.edit(key) { $0.entries.append(entry) }
            do {
                if let handle = try chip.define(entry.index, attributes, size: size, secret: secret) {
                    return (entry.index, handle)
                }
            } catch  where error as? Fault == .ownerPassword || (error as? ResponseCode)?.reason == .nvSpace {
                try forget(entry.index)
                throw error
            }
            try forget(entry.index)
        }
        throw Fault.full
    }

    /// Notes that an index is complete, along with whatever else `change` does to the ledger.
    func keep(_ index: Index, _ change: (inout Ledger) -> Void = { _ in }) throws {
        try journal.edit(key) { ledger in
            for position in ledger.entries.indices where ledger.entries[position].index == index {
                ledger.entries[position].isWanted = true
            }
            change(&ledger)
        }
    }

    /// Whether the chip has room for another index. It does not say, so this tries.
    func hasRoom() throws -> Bool {
        let trial = Index(policy: .random(count: Algorithm.digestBytes))
        try journal.edit(key) { $0.entries.append(Ledger.Entry(index: trial, binding: [], isWanted: false)) }
        let hasRoom = try unless(.nvSpace) { try chip.defineEmpty(trial) } != nil
        try removeUnwanted()
        return hasRoom
    }

    /// Tells the anchor of vaults that were destroyed.
    func anchorErasures() throws {
        if let found = try readAnchor(), let state = found.state,
            state.anchors.keys.contains(where: { !ledger.bindings.contains($0) })
        {
            try advanceAnchor(found) { _ in }
        }
        try journal.edit(key) { $0.owesErasure = false }
    }

    /// It needs no storage key, and on another chip finds nothing to remove.
    func removeUnwanted() throws {
        for entry in ledger.entries where !entry.isWanted {
            try chip.undefine(entry.index)
            try forget(entry.index)
        }
    }

    private func forget(_ index: Index) throws { try journal.edit(key) { $0.entries.removeAll { $0.index == index } } }
}
