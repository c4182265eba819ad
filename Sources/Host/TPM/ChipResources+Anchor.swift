import MortiseEngine

// One NV index anchors all of an agent's vaults against rollback. It can only be extended, so no old value can return.
extension ChipResources {
    /// The anchor's index as the chip has it now.
    struct Anchor {
        let handle: Handle
        let value: [UInt8]
        /// Nil if no state in the ledger matches the value. The ledger is then an older copy, and any vault may be too.
        let state: Ledger.State?
    }

    private static let attributes: IndexAttributes = [.extendType, .authRead, .authWrite]

    /// Reads the anchor's index. Returns nil if the agent has none, or someone has removed it.
    ///
    /// If another program's index now has the same number, reading it could count towards the chip's lockout, so the
    /// name is checked first. An unlock skips that check to save a command, and can cause one such failure at most.
    func readAnchor(forUnlock: Bool = false) throws -> Anchor? {
        guard let access = ledger.access else { return nil }
        func isThere() throws -> Bool {
            guard let found = try chip.findIndex(access.index.number) else { return false }
            let name = try chip.name(of: found)
            chip.close(found)
            let expected = try chip.handle(describedBy: access.description)
            defer { chip.close(expected) }
            return try chip.name(of: expected) == name
        }

        if try forUnlock || isThere() {
            let handle = try chip.handle(describedBy: access.description)
            try chip.authorize(handle, with: Secret(copying: access.secret))
            do {
                let value = try chip.read(handle, count: Algorithm.digestBytes, as: handle, endsSession: forUnlock)
                return Anchor(handle: handle, value: value, state: ledger.states.first { $0.value == value })
            } catch let code as ResponseCode {
                chip.close(handle)
                // Treating the index as gone costs every vault its PIN, so a response code alone is not enough.
                guard try code.reason == .badAuth || !isThere() else { throw code }
            }
        }
        try ledgerFile.edit(key) { $0.releaseAnchor() }
        return nil
    }

    /// The anchor's index, which is made if need be.
    func provideAnchor() throws -> Anchor {
        if let anchor = try readAnchor() { return anchor }
        try? removeUnwanted()
        let secret = Secret.random()
        let (index, handle) = try define(
            Self.attributes, size: Algorithm.digestBytes, policy: .random(count: Algorithm.digestBytes), secret: secret)
        // Nobody learns the seed, so the index cannot be defined anew and brought to an old value.
        try chip.extend(handle, by: .random(), endsSession: false)
        let access = Ledger.Access(
            index: index, description: try chip.describe(handle), secret: secret.withExposedBytes { Array($0) })
        try keep(index) { $0.access = access }
        let value = try chip.read(handle, count: Algorithm.digestBytes, as: handle, endsSession: false)
        return Anchor(handle: handle, value: value, state: nil)
    }

    /// Saves the present and the next state, then extends the index. After a crash, its value shows which applies.
    func advanceAnchor(_ anchor: Anchor, _ change: (inout [[UInt8]: [UInt8]]) -> Void) throws {
        let bindings = Set(ledger.bindings)
        var next = Ledger.State(
            previous: anchor.value, anchors: anchor.state?.anchors.filter { bindings.contains($0.key) } ?? [:])
        change(&next.anchors)
        guard next.anchors != anchor.state?.anchors else { return }
        try ledgerFile.edit(key) { $0.states = [anchor.state, next].compactMap { $0 } }
        try chip.extend(anchor.handle, by: Secret(copying: next.digest), endsSession: true)
    }
}
