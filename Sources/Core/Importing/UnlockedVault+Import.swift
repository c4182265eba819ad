extension UnlockedVault {
    private static let pagesPerQuotaCheck = 8

    /// Adds the batch's records in one transaction: all of them, or none. A dry run only counts.
    ///
    /// Nothing is replaced. A record that the vault already has is skipped, and a different one whose name is taken
    /// is added as `name (2)`. Reads go on meanwhile. `check` is called now and then, and can throw to cancel.
    @discardableResult
    public func importRecords(_ batch: borrowing ImportBatch, isDryRun: Bool = false, check: () throws -> Void = {})
        throws -> ImportSummary
    {
        let pages = batch.pages
        let claims = batch.claims
        let count = batch.count

        func run(on records: Records) throws -> ImportSummary {
            var planner = try ImportPlanner(in: records, claims: claims)
            var id = try records.table.nextID()
            func take(_ item: ImportBatch.Item) throws {
                try lease.check()
                guard let record = try planner.place(item) else { return }
                guard PartID.records ~= id else { throw Database.malformed }
                if !isDryRun { try records.insert(record, row: id) }
                id += 1
            }
            // The quota is also checked along the way, or the log could grow far past it before the refusal.
            for start in stride(from: 0, to: pages.count, by: Self.pagesPerQuotaCheck) {
                try contents.growing(records.table) {
                    for page in pages[start...].prefix(Self.pagesPerQuotaCheck) {
                        try ImportBatch.forEachItem(in: page, take)
                        try check()
                    }
                }
            }
            return planner.summary
        }

        if isDryRun { return try reading(run) }
        var summary = ImportSummary()
        try writing(.storingInBulk(bytes: pages.reduce(0) { $0 + $1.count }), isLong: true) { records in
            let database = records.table.database
            let tags = try records.roughCount() + count
            try contents.growing(records.table) {
                summary = try database.withLargeCache(forTags: tags) {
                    try database.writingBehind { try run(on: records) }
                }
            }
        }
        return summary
    }
}
