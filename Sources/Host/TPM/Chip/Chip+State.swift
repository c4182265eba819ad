import CMortiseTSS
import MortiseEngine

extension Chip {
    /// Reads those properties from `first` to `last` that the chip has.
    func properties(_ first: UInt32, through last: UInt32) throws -> [UInt32: UInt32] {
        let list = try capability(Capability.properties, from: first, count: last - first + 1).tpmProperties
        let pairs = withUnsafeBytes(of: list.tpmProperty) {
            $0.bindMemory(to: TPMS_TAGGED_PROPERTY.self).prefix(Int(list.count)).map { ($0.property, $0.value) }
        }
        return Dictionary(pairs) { first, _ in first }
    }

    func checkEnabled() throws {
        let flags = try properties(Capability.startupFlags, through: Capability.startupFlags)[Capability.startupFlags]
        guard (flags ?? 0) & Capability.storageEnabled != 0 else { throw TPMError.disabled }
    }

    /// The chip's powered time since it was last cleared. It is read in the HMAC session, so nobody can alter it.
    func readClock() throws -> Duration {
        let time = arena.output(TPMS_TIME_INFO.self)
        try run(.audits, ends: true) { tss.ReadClock(esys, $0, .nothing, .nothing, time.slot) }
        return .milliseconds(try time.value.clockInfo.clock)
    }

    /// Flushes the handles that a killed Mortise process left behind. The caller must hold the ``ChipLock``.
    ///
    /// Other programs' keys are kept. All loaded sessions are flushed, since a session does not show its owner; one
    /// that a program has saved for later is not loaded.
    func flushLeftovers() throws {
        for number in try handles(from: Capability.firstLoadedSession) {
            if let session = try find(number) { try flush(session) }
        }
        for number in try handles(from: Capability.firstTransientObject) {
            guard let object = try find(number), let area = try readPublic(of: object)?.area else { continue }
            if Template.describes(area) { try flush(object) }
        }
    }

    private func handles(from first: UInt32) throws -> [UInt32] {
        let list = try capability(Capability.handles, from: first, count: 64).handles
        return withUnsafeBytes(of: list.handle) { Array($0.bindMemory(to: UInt32.self).prefix(Int(list.count))) }
    }

    private func capability(_ kind: UInt32, from first: UInt32, count: UInt32) throws -> TPMU_CAPABILITIES {
        let answer = arena.output(TPMS_CAPABILITY_DATA.self)
        try check(tss.GetCapability(esys, .nothing, .nothing, .nothing, kind, first, count, nil, answer.slot))
        return try answer.value.data
    }
}
