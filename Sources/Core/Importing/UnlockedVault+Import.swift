extension UnlockedVault {
    private static let pagesPerQuotaCheck = 8

    /// Adds the records that the vault lacks, in one transaction. A dry run only counts.
    ///
    /// A lock abandons the work, and so does `check` by throwing.
    package func add(_ intake: borrowing Intake, isDryRun: Bool, check: () throws -> Void) throws -> ImportSummary {
        let (pages, claims, count) = (intake.pages, intake.claims, intake.count)

        func run(on records: Records) throws -> ImportSummary {
            var (summary, placement) = (ImportSummary(), try Placement(in: records, claims: claims))
            var id = try records.table.nextID()
            func take(_ item: Intake.Item) throws {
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
                try vault.growing(records.table) {
                    for page in pages[start...].prefix(Self.pagesPerQuotaCheck) {
                        try Intake.forEachItem(in: page, take)
                        try check()
                    }
                }
            }
            return summary
        }

        if isDryRun { return try reading(run) }
        var summary = ImportSummary()
        try writing { records in
            let (database, tags) = (records.table.database, try (records.table.count() ?? 0) + count)
            try vault.growing(records.table) {
                summary = try database.withLargeCache(forTags: tags) {
                    try database.writingBehind { try run(on: records) }
                }
            }
        }
        return summary
    }
}

extension ImportSummary {
    mutating func count(_ item: Intake.Item, addedAs name: Name) {
        added += 1
        guard item.isAltered || name != item.record.storedName else { return }
        renamed += 1
        if renamings.count < Self.listedRenamings { renamings.append(Renaming(line: item.line, name: name.text)) }
    }
}
