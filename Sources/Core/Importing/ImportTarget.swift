/// The records that an import adds to: a vault's, or an account's at an authority.
package protocol ImportTarget {
    /// The key for the digests by which records are compared.
    var fingerprintKey: Secret { get }

    /// At least as many as there are records. It decrypts nothing.
    func roughCount() throws -> Int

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

extension ImportTarget {
    /// Looks up each of `claimed`, and its numbered forms until `gap` in a row are missing. Returns those that exist.
    func names(around claimed: some Sequence<Name>, untilGapOf gap: Int) throws -> [Name] {
        var found = Set(try claimed.filter(hasTag))
        for stem in Set(claimed.map(\.stem)) {
            var last = 1
            for number in 2... {
                guard number <= last + gap else { break }
                guard case let name = stem.numbered(number), try hasTag(of: name) else { continue }
                found.insert(name)
                last = number
            }
        }
        return found.sorted()
    }
}
