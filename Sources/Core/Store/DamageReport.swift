/// The records, documents and former versions that a pass over the vault could not read.
struct DamageReport: Sendable {
    var records: [Name] = []
    var unnamedRecords = 0
    var documents: [Name] = []
    var unnamedDocuments = 0
    var formerVersions = 0
    var appItems = 0

    var count: Int { records.count + unnamedRecords + documents.count + unnamedDocuments + formerVersions + appItems }

    /// Nil if nothing is damaged. `outcome` completes "… damaged and …".
    func error(_ outcome: String) -> MortiseError? {
        MortiseError(joining: [
            MortiseError(damaged: "record", records, andUnnamed: unnamedRecords, outcome, remedy: .mendRecords),
            MortiseError(
                damaged: "document", documents.sorted(), andUnnamed: unnamedDocuments, outcome, remedy: .mendDocuments),
            MortiseError(damaged: "former version", [], andUnnamed: formerVersions, outcome, remedy: .mendHistory),
            MortiseError(damaged: "app secret", [], andUnnamed: appItems, outcome, remedy: .mendAppItems),
        ])
    }
}

extension Name {
    /// A new name for a record or document whose own name is lost, so that it can still be found.
    static func forDamaged() -> Name { Name(normalizing: "damaged/\([UInt8].random(count: 4).hex)") }
}

extension Set<Name> {
    /// Marks `name` as taken and returns it. If it is lost, or a newer row has taken it, returns a new name instead.
    mutating func claim(_ name: Name?) -> Name {
        if let name, insert(name).inserted { return name }
        return .forDamaged()
    }
}

extension VaultKeys {
    /// Seals under `next` the account key that a damaged head was encrypted with, so that the head can still be repaired.
    ///
    /// `retired` is what an earlier rotation stored for it, if anything.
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
