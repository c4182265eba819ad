/// What a pass over the vault found that it could not read.
struct Damage: Sendable {
    var records: [Name] = []
    var documents: [Name] = []
    var unnamedDocuments = 0
    var formerVersions = 0

    var count: Int { records.count + documents.count + unnamedDocuments + formerVersions }

    var isEmpty: Bool { count == 0 }

    /// Nil if nothing is damaged. `outcome` completes "… damaged and …".
    func error(_ outcome: String) -> MortiseError? {
        let current = MortiseError(
            joining: MortiseError(damagedRecords: records, outcome),
            MortiseError(
                damaged: "document", documents.sorted(), andUnnamed: unnamedDocuments, outcome, remedy: .mendDocuments))
        return MortiseError(joining: current, MortiseError(damagedFormerVersions: formerVersions, outcome))
    }
}

extension MortiseError {
    /// `cause` completes "… is damaged: …".
    init(damagedDocument name: Name, _ cause: String) {
        self.init(.damaged, "The document \(name.text.quoted) is damaged: \(cause).", remedy: .mendDocuments)
    }

    /// Nil if there are none.
    init?(damagedFormerVersions count: Int, _ outcome: String) {
        self.init(damaged: "former version", [], andUnnamed: count, outcome, remedy: .mendHistory)
    }

    /// One account of damage from two, either of which may be none.
    init?(joining one: MortiseError?, _ other: MortiseError?) {
        guard let first = one ?? other else { return nil }
        self.init(.damaged, [one, other].compactMap { $0?.message }.joined(separator: " "), remedy: first.remedy)
    }
}

extension Name {
    /// A name by which something can be found that has lost its own.
    static func forDamaged() -> Name { Name(normalizing: "damaged/\([UInt8].random(count: 4).hex)") }
}

extension VaultKeys {
    /// For a head that does not open: the key that it needs, sealed under `next`. `retired` is what it had before.
    func retire(_ retired: [UInt8], of object: [UInt8], under next: VaultKeys) -> [UInt8] {
        let needed =
            account.open(retired, in: generation.context(.retiredKey, object: object))
            ?? ByteWriter.secret { writer in
                writer.bytes(generation.keyID)
                writer.secret(account.secret)
            }
        return next.account.seal(needed, in: next.generation.context(.retiredKey, object: object))
    }
}
