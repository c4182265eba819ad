/// The records that an import adds to: a vault's, or an account's at an authority.
package protocol ImportTarget {
    /// The key for the digests by which records are compared.
    var fingerprintKey: Secret { get }

    /// Every name that can be read, and how many cannot.
    func names() throws -> (names: [Name], unreadable: Int)

    func hasTag(of name: Name) throws -> Bool

    func read(_ name: Name) throws -> PlainRecord
}

extension ImportBatch {
    /// Calls `add` for each record that `target` lacks, with the name to store it under.
    package func place(in target: any ImportTarget, add: (Name, [Name: Secret]) throws -> Void) throws
        -> ImportSummary
    {
        var planner = try ImportPlanner(in: target, claims: claims)
        for page in pages {
            try Self.forEachItem(in: page) { item in
                if let record = try planner.place(item) { try add(record.storedName, record.values) }
            }
        }
        return planner.summary
    }
}
