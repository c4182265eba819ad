/// One vault under one account key. Each rotation starts a new generation.
struct Generation: Equatable, Sendable {
    var vaultID: [UInt8] = .random(count: identifierBytes)
    var keyID: [UInt8] = .random(count: identifierBytes)

    func context(_ purpose: Purpose, object: [UInt8] = []) -> Context {
        Context(purpose: purpose, vaultID: vaultID, keyID: keyID, object: object)
    }

    func headerContext(binding: [UInt8], protection: DeviceProtection) -> Context {
        Context(
            purpose: .header, vaultID: vaultID, keyID: keyID, object: binding, field: Array(protection.rawValue.utf8))
    }
}

extension Generation {
    init(from reader: inout ByteReader) throws { self.init(vaultID: try reader.bytes(), keyID: try reader.bytes()) }

    func write(to writer: inout ByteWriter) {
        writer.bytes(vaultID)
        writer.bytes(keyID)
    }
}

/// The part of a vault's keys that autofill is given.
struct ProviderKeys: Sendable {
    let generation: Generation
    let key: ProviderKey
}

/// The long-lived keys that an unlock releases.
struct VaultKeys: Sendable {
    let generation: Generation
    let account: AccountKey
    let index: IndexKey
    let names: NameKey
    let provider: ProviderKeys

    /// Without `provider`, it makes a new one.
    init(_ generation: Generation, account: AccountKey, index: IndexKey, provider: ProviderKey? = nil) throws {
        self.generation = generation
        self.account = account
        self.index = index
        names = try NameKey(Purpose.nameKey.derive(index.secret))
        self.provider = ProviderKeys(generation: generation, key: try provider ?? ProviderKey())
    }

    /// New random keys for the vault `vaultID`.
    init(vaultID: [UInt8]) throws {
        try self.init(Generation(vaultID: vaultID), account: AccountKey(), index: IndexKey(), provider: ProviderKey())
    }
}
