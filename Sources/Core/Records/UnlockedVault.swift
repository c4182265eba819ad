/// The records of a vault, for as long as it stays unlocked.
///
/// It holds no key itself. Once the vault is locked, every use throws `inputNeeded`, even after another unlock.
public struct UnlockedVault: Sendable {
    let vault: Vault
    let lease: Lease

    /// The record called `name`, which need not exist yet.
    ///
    /// A name is 1 to 1,024 bytes of text without control characters, and is normalised to NFC.
    public func record(_ name: String) throws -> Record {
        Record(vault: self, name: try Name(name, as: "record's name"))
    }

    /// The names that start with `prefix`, in the order of their bytes. Throws `damaged` if any cannot be read.
    public func names(startingWith prefix: String = "") throws -> [String] {
        let (names, damage) = try listing(startingWith: prefix)
        if let damage { throw damage }
        return names
    }

    /// The same, with the names that can be read even when others cannot.
    package func listing(startingWith prefix: String) throws -> (names: [String], damage: MortiseError?) {
        let prefix = Name(normalizing: prefix).bytes
        let (names, unreadable) = try reading { try $0.names() }
        let damage = MortiseError(damagedRecords: [], andUnnamed: unreadable, "cannot be listed")
        return (names.filter { $0.bytes.starts(with: prefix) }.map(\.text), damage)
    }

    /// Visits every sound record in order, and returns an error that names the rest, if there are any.
    ///
    /// The database is free between records, so a slow `visit` holds nobody up.
    package func forEachRecord(outcome: String, _ visit: (PlainRecord) throws -> Void) throws -> MortiseError? {
        let (names, unreadable) = try reading { try $0.names() }
        var damaged: [Name] = []
        for (index, name) in names.enumerated() {
            // A name comes twice only if damage hid a record and another took its name.
            guard index == 0 || name != names[index - 1] else {
                damaged.append(name)
                continue
            }
            let record: PlainRecord
            do { record = try reading { try $0.read(name) } } catch let error as MortiseError {
                // One that is not found was removed in the meantime.
                if error.code == .damaged { damaged.append(name) } else if error.code != .notFound { throw error }
                continue
            }
            try visit(record)
        }
        return MortiseError(damagedRecords: damaged, andUnnamed: unreadable, outcome)
    }

    /// An error that names the damaged records, if there are any.
    package func damage() throws -> MortiseError? { try forEachRecord(outcome: "cannot be read") { _ in } }

    func reading<Result: Sendable>(_ body: (Records) throws -> Result) throws -> Result {
        try vault.withKeys(of: lease) { storage, keys in try body(Records(storage.store.records, keys: keys)) }
    }

    func writing(scrubbing: Bool = false, _ body: (Records) throws -> Void) throws {
        guard !isManaged else { return try submit(body) }
        try vault.withKeys(of: lease) { storage, keys in
            try storage.store.commit(expecting: keys.generation.keyID, writing: nil) {
                try body(Records($0, keys: keys))
            }
            if scrubbing { storage.store.scrub() }
        }
    }
}
