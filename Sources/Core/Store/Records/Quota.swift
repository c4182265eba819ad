extension VaultContents {
    /// Runs `body`, which stores new data within a transaction, and throws if the vault may not hold that much.
    package func growing(_ table: RecordTable, _ body: () throws -> Void) throws {
        guard let allowance else { return try body() }
        let size = try table.database.size()
        let nextID = try table.nextID()
        try body()
        if case let grown = try table.database.size(), grown > size {
            try allowance.checkGrowth(to: grown + documents.usage(), by: grown - size)
        }
        // Counting is slow, and there are never more records than IDs.
        let highestID = try table.nextID() - 1
        guard highestID >= nextID, highestID > allowance.records, try table.count() ?? 0 > allowance.records else {
            return
        }
        throw MortiseError(
            overQuota: "The vault is at its quota of \(allowance.records.counting("record")).", "records")
    }
}

extension MortiseError {
    package init(overQuota cause: String, _ setting: String) {
        self.init(
            .failed, "\(cause) Nothing was stored.",
            remedy: .advice(
                "Remove what you no longer need, and purge its former versions. "
                    + "Or ask the administrator to raise quotas.\(setting)."))
    }
}
