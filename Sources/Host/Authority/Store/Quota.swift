import MortiseCore

/// How large an account may grow, with its former versions and its unfinished uploads.
///
/// Its *overhead* counts too: an estimate of the rows that outlast a removal, or that hold no contents.
struct Quota: Sendable {
    /// Roughly what a row takes with its indexes. Each write leaves one in `heads` and one in `audit`.
    static let rowBytes: Int64 = 256

    var bytes = Limits.Server.bytesPerAccount
    /// With this, an account also stays smaller than what is free on the database's disk, and so cannot take over half.
    var folder: DataFolder?

    /// A document's size leaves out its own row, and those of its former versions.
    static func overhead(ofName name: Name, isDocument: Bool) -> Int64 {
        (Int64(name.bytes.count) + rowBytes) * (isDocument ? 4 : 1)
    }

    func check(growthTo size: Int64, overhead: Int64, in sql: any SQL) throws {
        guard size <= bytes else {
            let limit = bytes.isMultiple(of: 1 << 30) ? "\(bytes >> 30) GiB" : "\(bytes >> 20) MiB"
            throw MortiseError(
                .refused, "An account holds up to \(limit), with former versions, and this would take it past that.",
                advice: "Remove something, and have the authority's administrator run `doc purge` or raise the quota.")
        }
        guard overhead <= max(bytes, Limits.Server.leastOverheadBytes) else {
            throw MortiseError(
                .refused, "The account has made more writes, or used more names, than its quota allows.",
                advice: "Ask the authority's administrator to raise the quota.")
        }
        let total = size + overhead
        guard total > Limits.Server.smallAccountBytes, let free = folder?.freeBytes, total > free else { return }
        // SQLite never gives back the pages of what was destroyed, but uses them again.
        let pages = try ["freelist_count", "page_size"].map { try sql.one("PRAGMA " + $0) { $0.integer(0) } ?? 0 }
        guard total > free + pages.reduce(1, *) else { return }
        throw MortiseError(
            .refused, "The authority has too little disk space for this account to grow.",
            advice: "Nothing was stored. Tell its administrator.")
    }
}
