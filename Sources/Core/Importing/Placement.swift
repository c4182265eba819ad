/// Decides where each imported record goes, so that nothing is replaced and nothing is stored twice.
///
/// A record is present if the vault has just its fields under its name, or under that name with a number, which is
/// where an earlier import put it after a clash. Each stored record is read at most twice, whatever the file holds.
struct Placement {
    enum Verdict {
        case new(PlainRecord)
        case present
        case repeated
    }

    private typealias Fingerprint = [UInt8]

    private let records: any ImportTarget
    private let claims: [Name: Int]
    private let stored: Set<Name>
    private let hasUnreadableNames: Bool
    /// The vault's numbered names, by their stem.
    private let numbered: [Name: [Name]]
    private var numbering = Numbering()
    /// The contested names that have come up. The first record to ask for one has it, unless the vault does.
    private var met: Set<Name> = []
    private var stemsRead: Set<Name> = []
    private var inVault: Set<Fingerprint> = []
    private var inFile: Set<Fingerprint> = []

    init(in records: any ImportTarget, claims: [Name: Int]) throws {
        let (names, unreadable) = try records.names()
        self.records = records
        self.claims = claims
        stored = Set(names)
        hasUnreadableNames = unreadable > 0
        inFile.reserveCapacity(claims.values.reduce(0) { $1 > 1 ? $0 + $1 : $0 })
        // A name that the file has for itself is not one that a clash was given.
        numbered = names.reduce(into: [:]) { numbered, name in
            if claims[name] == nil, let stem = name.unnumbered { numbered[stem, default: []].append(name) }
        }
    }

    mutating func place(_ record: PlainRecord) throws -> Verdict {
        let name = record.storedName
        let stem = record.storedName.stem
        let isStored = try isStored(name)
        guard isStored || claims[name] != 1 || numbered[stem] != nil else { return .new(record) }

        let isFirst = met.insert(name).inserted
        if isFirst, isStored { try remember(name, as: name) }
        if let names = numbered[stem], stemsRead.insert(stem).inserted {
            for other in names { try remember(other, as: stem) }
        }
        let exact = fingerprint(name, record)
        guard inFile.insert(exact).inserted else { return .repeated }
        let displaced = stem == name ? record : record.keepingName
        if inVault.contains(exact) || stem != name && inVault.contains(fingerprint(stem, displaced)) { return .present }
        if isFirst, !isStored { return .new(record) }

        let free = try numbering.next(after: name) { [claims, stored, records, hasUnreadableNames] name in
            try claims[name] != nil || stored.contains(name) || hasUnreadableNames && records.hasTag(of: name)
        }
        return .new(displaced.renamed(free))
    }

    private func isStored(_ name: Name) throws -> Bool {
        try stored.contains(name) || hasUnreadableNames && records.hasTag(of: name)
    }

    private mutating func remember(_ name: Name, as wanted: Name) throws {
        // A damaged record equals nothing, so the file's copy comes in beside it.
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

    /// Finds even a record that is too damaged to tell its name.
    package func hasTag(of name: Name) throws -> Bool { try table.row(tagged: cipher.tag(of: name)) != nil }
}

extension PlainRecord {
    /// The same with its name in a field, for when the name must be cut to take a number.
    fileprivate var keepingName: PlainRecord {
        let field = Field(name: Name(normalizing: ImportBatch.originalName), value: Secret(copying: storedName.bytes))
        return PlainRecord(named: storedName, numbering: storedFields + [field])
    }
}
