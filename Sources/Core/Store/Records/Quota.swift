extension VaultContents {
    /// Runs `body`, which stores new data within a transaction, and throws if the vault may not hold that much.
    package func growing(_ table: RecordTable, _ body: () throws -> Void) throws {
        guard let resourceLimits else { return try body() }
        let size = try table.database.size()
        let nextID = try table.nextID()
        try body()
        if case let grown = try table.database.size(), grown > size {
            try resourceLimits.checkGrowth(to: grown + documents.usage(), by: grown - size)
        }
        // Counting is slow, and there are never more records than IDs.
        let highestID = try table.nextID() - 1
        guard highestID >= nextID, highestID > resourceLimits.records, try table.count() ?? 0 > resourceLimits.records
        else {
            return
        }
        throw MortiseError(
            overQuota: "The vault is at its quota of \(resourceLimits.records.counting("record")).", "records")
    }

    func checkCount(of table: DocumentTable) throws {
        guard let limit = resourceLimits?.records, try table.count() > limit else { return }
        throw MortiseError(overQuota: "The vault is at its quota of \(limit.counting("document")).", "records")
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
