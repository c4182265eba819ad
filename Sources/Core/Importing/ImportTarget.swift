/// The records that an import adds to: a vault's, or an account's at an authority.
package protocol ImportTarget {
    /// Keys the digests by which records are compared.
    var fingerprintKey: Secret { get }

    /// Every name that can be read, and how many cannot.
    func names() throws -> (names: [Name], unreadable: Int)

    func hasTag(of name: Name) throws -> Bool

    func read(_ name: Name) throws -> PlainRecord
}

extension ImportBatch {
    /// Gives `add` each record that `target` lacks, under the name that it is to have there.
    package func place(in target: any ImportTarget, add: (Name, [Name: Secret]) throws -> Void) throws
        -> ImportSummary
    {
        var summary = ImportSummary()
        var placement = try Placement(in: target, claims: claims)
        for page in pages {
            try Self.forEachItem(in: page) { item in
                switch try placement.place(item.record) {
                case .present: summary.present += 1
                case .repeated: summary.repeated += 1
                case .new(let record):
                    try add(record.storedName, record.values)
                    summary.count(item, addedAs: record.storedName)
                }
            }
        }
        return summary
    }
}
