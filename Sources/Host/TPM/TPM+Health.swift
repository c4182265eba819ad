import MortiseEngine

extension TPM {
    /// What can be told of a chip that answers.
    package struct Health: Sendable {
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
        // One at a time, so that many requests for this keep no unlock waiting.
        try lastRoom.withLock { lastRoom in
            tidy()
            let journal = try Journal(in: folder)
            var health = try converse { try examine($0, noting: journal, lastRoom: &lastRoom) }
            health.leftovers = journal.ledgers.flatMap(\.entries).count { !$0.isWanted }
            return health
        }
    }

    private func examine(_ chip: Chip, noting journal: Journal, lastRoom: inout [UInt32?]) throws -> Health {
        try chip.checkEnabled()
        let maker = try chip.properties(Capability.manufacturer, through: Capability.manufacturer).values.first ?? 0
        let start = Machine.uptime
        let state = try chip.properties(Capability.permanentFlags, through: Capability.persistentCount)
        var health = Health(
            address: address?.text ?? "",
            manufacturer: String(decoding: ByteWriter.bytes { $0.u32(Int(maker)) }.filter { $0 > 32 }, as: UTF8.self),
            commandTime: Machine.uptime - start)
        // A chip that is out of handles shows it only when it is asked for one.
        let key = try chip.findStorageKey()
        if key != nil { _ = try chip.loadKey(chip.createKey(.openHMAC)) }

        // Flash wears, so room is tested only after a change.
        let fullness = [state[Capability.indexCount], state[Capability.persistentCount]]
        let resources = ChipResources(
            chip: chip, journal: journal, key: key ?? StorageKey(place: 0, name: [], description: []))
        if state[Capability.permanentFlags, default: 0] & Capability.ownerAuthSet != 0 {
            health.obstacle = MortiseError(Fault.ownerPassword.explained(at: health.address))
        } else if try lastRoom == fullness || resources.hasRoom() {
            lastRoom = fullness
        } else {
            health.obstacle = MortiseError(Fault.full.explained(at: health.address))
        }
        return health
    }
}
