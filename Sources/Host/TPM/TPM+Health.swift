import MortiseEngine

extension TPM {
    /// The results of a health check on a chip that responds.
    package struct Health: Sendable {
        package let address: String
        package let manufacturer: String
        /// How long its quickest sort of command took.
        package let commandTime: Duration
        /// Why the chip cannot take a new vault or PIN, or nil if it can.
        package var obstacle: MortiseError?
        /// How many indices are no longer needed, and could not yet be removed.
        package var leftovers = 0
    }

    /// Checks the chip's health, and throws if it is unusable. Its only change is to remove what is no longer needed.
    package func examine() throws -> Health {
        // One check runs at a time, so that a flood of them cannot delay an unlock.
        try lastRoom.withLock { lastRoom in
            tidy()
            let ledgerFile = try LedgerFile(in: folder)
            var health = try withChip { try examine($0, noting: ledgerFile, lastRoom: &lastRoom) }
            health.leftovers = ledgerFile.ledgers.flatMap(\.entries).count { !$0.isWanted }
            return health
        }
    }

    private func examine(_ chip: Chip, noting ledgerFile: LedgerFile, lastRoom: inout [UInt32?]) throws -> Health {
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
        if key != nil { _ = try chip.loadKey(chip.createKey(.unlimitedHMAC)) }

        // Flash wears, so room is tested only after a change.
        let fullness = [state[Capability.indexCount], state[Capability.persistentCount]]
        let resources = ChipResources(
            chip: chip, ledgerFile: ledgerFile, key: key ?? StorageKey(place: 0, name: [], description: []))
        if state[Capability.permanentFlags, default: 0] & Capability.ownerAuthSet != 0 {
            health.obstacle = MortiseError(TPMError.ownerPassword.explained(at: health.address))
        } else if try lastRoom == fullness || resources.hasRoom() {
            lastRoom = fullness
        } else {
            health.obstacle = MortiseError(TPMError.full.explained(at: health.address))
        }
        return health
    }
}
