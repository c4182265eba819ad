/// Decides where each imported record goes, so that nothing is replaced and nothing is stored twice.
///
/// A record counts as present if the vault has exactly its fields under its name, or under that name with a number,
/// where an earlier import put it after a clash. Each stored record is read at most twice, whatever the input.
struct ImportPlanner {
    private typealias Fingerprint = [UInt8]

    /// How many numbered forms of a name may be missing in a row before a search by look-ups ends.
    static let longestGap = 200

    private(set) var summary = ImportSummary()
    private let records: any ImportTarget
    private let claims: [Name: Int]
    private let stored: Set<Name>
    /// Whether the vault may have names that `stored` lacks.
    private let hasOtherNames: Bool
    /// The vault's numbered names, by their stem.
    private let numbered: [Name: [Name]]
    private var numbering = NameNumbering()
    /// The contested names seen so far. The first record with such a name keeps it, unless the vault has it already.
    private var contested: Set<Name> = []
    private var stemsRead: Set<Name> = []
    private var inVault: Set<Fingerprint> = []
    private var inFile: Set<Fingerprint> = []

    init(in records: any ImportTarget, claims: [Name: Int]) throws {
        // Listing the names decrypts each, so a few entries are looked up in a large vault instead.
        let isFew = try claims.count * Self.longestGap < records.roughCount()
        let (names, unreadable) =
            try isFew ? (records.names(around: claims.keys, untilGapOf: Self.longestGap), 0) : records.names()
        self.records = records
        self.claims = claims
        stored = Set(names)
        hasOtherNames = isFew || unreadable > 0
        inFile.reserveCapacity(claims.values.reduce(0) { $1 > 1 ? $0 + $1 : $0 })
        // A numbered name that the input itself contains did not come from an earlier clash.
        numbered = names.reduce(into: [:]) { numbered, name in
            if claims[name] == nil, let stem = name.unnumbered { numbered[stem, default: []].append(name) }
        }
    }

    /// Counts the item in the summary. Returns the record to store, under its final name, or nil if it is a duplicate.
    mutating func place(_ item: ImportBatch.Item) throws -> PlainRecord? {
        guard let record = try newRecord(for: item.record) else { return nil }
        summary.added += 1
        if item.isAltered || record.storedName != item.record.storedName {
            summary.renamed += 1
            if summary.renamings.count < ImportSummary.listedRenamings {
                summary.renamings.append(ImportSummary.Renaming(line: item.line, name: record.name))
            }
        }
        return record
    }

    private mutating func newRecord(for record: PlainRecord) throws -> PlainRecord? {
        let name = record.storedName
        let stem = record.storedName.stem
        let isStored = try stored.contains(name) || hasOtherNames && records.hasTag(of: name)
        guard isStored || claims[name] != 1 || numbered[stem] != nil else { return record }

        let isFirst = contested.insert(name).inserted
        if isFirst, isStored { try remember(name, as: name) }
        if let names = numbered[stem], stemsRead.insert(stem).inserted {
            for other in names { try remember(other, as: stem) }
        }
        let exact = fingerprint(name, record)
        guard inFile.insert(exact).inserted else {
            summary.repeated += 1
            return nil
        }
        var displaced = stem == name ? record : record.keepingName
        if inVault.contains(exact) || stem != name && inVault.contains(fingerprint(stem, displaced)) {
            summary.present += 1
            return nil
        }
        if isFirst, !isStored { return record }

        displaced.storedName = try numbering.next(after: name) { [claims, stored, records, hasOtherNames] name in
            try claims[name] != nil || stored.contains(name) || hasOtherNames && records.hasTag(of: name)
        }
        return displaced
    }

    private mutating func remember(_ name: Name, as wanted: Name) throws {
        // A damaged record equals nothing, so the imported copy is added beside it.
        do { inVault.insert(fingerprint(wanted, try records.read(name))) } catch let error as MortiseError {
            guard error.code == .damaged else { throw error }
        }
    }

    private func fingerprint(_ name: Name, _ record: PlainRecord) -> Fingerprint {
        let contents = ByteWriter.secret { writer in
            writer.bytes(name.bytes)
            writer.list(record.storedFields) { writer, field in
                writer.bytes(field.name.bytes)
                writer.secret(field.value)
            }
        }
        return Purpose.importFingerprint.digest(records.fingerprintKey, contents)
    }
}

extension Records: ImportTarget {
    package var fingerprintKey: Secret { cipher.keys.index.secret }

    package func roughCount() throws -> Int { try Int(table.nextID()) }

    /// Finds even a record whose name is too damaged to read.
    package func hasTag(of name: Name) throws -> Bool { try table.row(tagged: cipher.tag(of: name)) != nil }
}

extension PlainRecord {
    /// The record with its name saved in a field, for when the name must be cut to take a number.
    fileprivate var keepingName: PlainRecord {
        let field = Field(name: Name(normalizing: ImportBatch.originalName), value: Secret(copying: storedName.bytes))
        return PlainRecord(named: storedName, numbering: storedFields + [field])
    }
}
