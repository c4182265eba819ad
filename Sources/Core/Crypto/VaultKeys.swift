/// One vault under one account key. Each rotation starts a new generation.
package struct Generation: Equatable, Sendable {
    package var vaultID: [UInt8]
    package var keyID: [UInt8]

    package init(vaultID: [UInt8] = .random(count: identifierBytes), keyID: [UInt8] = .random(count: identifierBytes)) {
        self.vaultID = vaultID
        self.keyID = keyID
    }

    package func context(_ purpose: Purpose, object: [UInt8] = []) -> Context {
        Context(purpose: purpose, vaultID: vaultID, keyID: keyID, object: object)
    }

    package func headerContext(binding: [UInt8], protection: DeviceProtection) -> Context {
        Context(
            purpose: .header, vaultID: vaultID, keyID: keyID, object: binding, field: Array(protection.rawValue.utf8))
    }
}

extension Generation {
    package init(from reader: inout ByteReader) throws {
        self.init(vaultID: try reader.bytes(), keyID: try reader.bytes())
    }

    package func write(to writer: inout ByteWriter) {
        writer.bytes(vaultID)
        writer.bytes(keyID)
    }
}

/// The part of a vault's keys that autofill is given.
package struct ProviderKeys: Sendable {
    package let generation: Generation
    package let key: ProviderKey
}

/// The long-lived keys that an unlock releases.
package struct VaultKeys: Sendable {
    package let generation: Generation
    package let account: AccountKey
    package let index: IndexKey
    package let names: NameKey
    package let provider: ProviderKeys

    /// Without `provider`, it makes a new one.
    package init(_ generation: Generation, account: AccountKey, index: IndexKey, provider: ProviderKey? = nil) throws {
        self.generation = generation
        self.account = account
        self.index = index
        names = try NameKey(Purpose.nameKey.derive(index.secret))
        self.provider = ProviderKeys(generation: generation, key: try provider ?? ProviderKey())
    }

    /// New random keys for the vault `vaultID`.
    package init(vaultID: [UInt8]) throws {
        try self.init(Generation(vaultID: vaultID), account: AccountKey(), index: IndexKey(), provider: ProviderKey())
    }
}
