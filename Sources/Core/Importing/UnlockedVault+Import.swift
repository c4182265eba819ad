extension UnlockedVault {
    private static let pagesPerQuotaCheck = 8

    /// Adds the records that the vault lacks, in one transaction. A dry run only counts.
    ///
    /// A lock abandons the work, and so does `check` by throwing.
    package func add(_ batch: borrowing ImportBatch, isDryRun: Bool, check: () throws -> Void) throws -> ImportSummary {
        let pages = batch.pages
        let claims = batch.claims
        let count = batch.count

        func run(on records: Records) throws -> ImportSummary {
            var summary = ImportSummary()
            var placement = try Placement(in: records, claims: claims)
            var id = try records.table.nextID()
            func take(_ item: ImportBatch.Item) throws {
                try lease.check()
                switch try placement.place(item.record) {
                case .present: summary.present += 1
                case .repeated: summary.repeated += 1
                case .new(let record):
                    guard PartID.records ~= id else { throw Database.malformed }
                    if !isDryRun { try records.insert(record, row: id) }
                    id += 1
                    summary.count(item, addedAs: record.storedName)
                }
            }
            // The quota is checked on the way too, or the log could grow far past it before the refusal.
            for start in stride(from: 0, to: pages.count, by: Self.pagesPerQuotaCheck) {
                try contents.growing(records.table) {
                    for page in pages[start...].prefix(Self.pagesPerQuotaCheck) {
                        try ImportBatch.forEachItem(in: page, take)
                        try check()
                    }
                }
            }
            return summary
        }

        if isDryRun { return try reading(run) }
        var summary = ImportSummary()
        try writing(isLong: true) { records in
            let database = records.table.database
            let tags = try (records.table.count() ?? 0) + count
            try contents.growing(records.table) {
                summary = try database.withLargeCache(forTags: tags) {
                    try database.writingBehind { try run(on: records) }
                }
            }
        }
        return summary
    }
}

extension ImportSummary {
    mutating func count(_ item: ImportBatch.Item, addedAs name: Name) {
        added += 1
        guard item.isAltered || name != item.record.storedName else { return }
        renamed += 1
        if renamings.count < Self.listedRenamings { renamings.append(Renaming(line: item.line, name: name.text)) }
    }
}
