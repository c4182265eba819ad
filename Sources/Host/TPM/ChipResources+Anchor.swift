import MortiseEngine

// One index anchors all of an agent's vaults. It can only be extended, so no value that it once had can come back.
extension ChipResources {
    /// The anchor's index as the chip has it now.
    struct Anchor {
        let handle: Handle
        let value: [UInt8]
        /// Nil if the ledger cannot explain the value: it is an older copy, and so may every vault be.
        let state: Ledger.State?
    }

    private static let attributes: IndexAttributes = [.extendType, .authRead, .authWrite]

    /// Nil if the agent has no such index, or someone has removed it.
    ///
    /// To read another's index that has since been given its number could count towards the chip's lockout. An unlock
    /// has no command to spare for a look first, so there it can happen, but only once.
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
                // To call it gone costs every vault its PIN, so a code alone is not believed.
                guard try code.reason == .badAuth || !isThere() else { throw code }
            }
        }
        try journal.edit(key) { $0.releaseAnchor() }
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

    /// Writes down both the present state and the next, and then extends. After a crash the chip says which holds.
    func advanceAnchor(_ anchor: Anchor, _ change: (inout [[UInt8]: [UInt8]]) -> Void) throws {
        let bindings = Set(ledger.bindings)
        var next = Ledger.State(
            previous: anchor.value, anchors: anchor.state?.anchors.filter { bindings.contains($0.key) } ?? [:])
        change(&next.anchors)
        guard next.anchors != anchor.state?.anchors else { return }
        try journal.edit(key) { $0.states = [anchor.state, next].compactMap { $0 } }
        try chip.extend(anchor.handle, by: Secret(copying: next.digest), endsSession: true)
    }
}
