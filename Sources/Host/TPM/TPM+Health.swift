import MortiseCore

extension TPM {
    /// What can be told of a chip that answers.
    package struct Health {
        package let address: String
        package let manufacturer: String
        /// How long its quickest sort of command took.
        package let commandTime: Duration
        /// Why it could take no new vault or PIN, if it could not.
        package var obstacle: MortiseError?
        /// How many indices are no longer needed, and could not yet be removed.
        package var leftovers = 0
    }

    /// Throws if the chip cannot be used at all. It leaves the chip as it was, but for what is no longer needed.
    package func examine() throws -> Health {
        tidy()
        let journal = try Journal(in: folder)
        var health = try converse { chip in
            let maker = try chip.properties(Capability.manufacturer, through: Capability.manufacturer).values.first ?? 0
            let start = Machine.uptime
            let state = try chip.properties(Capability.permanentFlags, through: Capability.persistentCount)
            var health = Health(
                address: address?.text ?? "",
                manufacturer: String(
                    decoding: ByteWriter.bytes { $0.u32(Int(maker)) }.filter { $0 > 32 }, as: UTF8.self),
                commandTime: Machine.uptime - start)
            guard state[Capability.startupFlags, default: 0] & Capability.storageEnabled != 0 else {
                throw Fault.disabled
            }
            let key = try chip.findStorageKey()
            // A chip that is out of handles shows it only when it is asked for one.
            if key != nil { _ = try chip.loadKey(chip.createKey(.openHMAC)) }
            let obstacle: Fault? =
                state[Capability.permanentFlags, default: 0] & Capability.ownerAuthSet != 0
                ? .ownerPassword : try hasRoom(in: chip, asFullAs: state, noting: journal, under: key) ? nil : .full
            health.obstacle = obstacle.map { MortiseError($0.explained(at: health.address)) }
            return health
        }
        health.leftovers = journal.ledgers.flatMap(\.entries).count { !$0.isWanted }
        return health
    }

    /// A chip does not say whether it has room, so this tries. Flash wears, so it does that only after a change.
    private func hasRoom(
        in chip: Chip, asFullAs state: [UInt32: UInt32], noting journal: Journal, under key: StorageKey?
    )
        throws -> Bool
    {
        let fullness = [state[Capability.indexCount], state[Capability.persistentCount]]
        if lastRoom.withLock({ $0 }) == fullness { return true }
        guard
            let key = try key
                ?? unless(.nvSpace, { try chip.provideStorageKey() }).flatMap({ try chip.findStorageKey() })
        else { return false }
        let holdings = Holdings(chip: chip, journal: journal, key: key)
        let trial = try unless(.nvSpace) {
            try holdings.define(
                [.authRead, .authWrite], size: 8, policy: .random(count: Algorithm.digestBytes), secret: .random())
        }
        try holdings.tidy()
        if trial != nil { lastRoom.withLock { $0 = fullness } }
        return trial != nil
    }
}
