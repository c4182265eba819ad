/// A named key, as the fields of its record. The vault and the authority both read it.
package struct StoredKey: Sendable {
    /// The folder or disk that Mortise has encrypted with a key.
    package struct Dependent: Equatable, Sendable {
        /// What a listing calls it. Empty for a folder that has been decrypted.
        package let title: String
        /// Where it is, in the agent's own encoding.
        package let location: [UInt8]

        package init(title: String, location: [UInt8] = []) {
            self.title = title
            self.location = location
        }
    }

    private enum FieldName {
        static let key = Name(stored: Array("key".utf8))
        static let lifetime = Name(stored: Array("lifetime".utf8))
        static let usedBy = Name(stored: Array("used by".utf8))
        static let location = Name(stored: Array("location".utf8))
    }

    /// The name of its record.
    package let name: Name
    package let secret: Secret
    package let lifetime: KeyLifetime
    package var use: Dependent?

    package init(
        named name: Name, secret: Secret = .random(count: keyBytes), lifetime: KeyLifetime, use: Dependent? = nil
    ) {
        self.name = name
        self.secret = secret
        self.lifetime = lifetime
        self.use = use
    }

    package init(named name: Name, fields: [Name: Secret]) throws {
        func bytes(_ field: Name) -> [UInt8]? { fields[field]?.withExposedBytes { Array($0) } }
        func text(_ field: Name) -> String? { bytes(field).map { String(decoding: $0, as: UTF8.self) } }
        guard let secret = fields[FieldName.key], secret.count == keyBytes else { throw MortiseError(damagedKey: name) }
        self.init(
            // A lifetime from a later release counts as the strictest.
            named: name, secret: secret, lifetime: text(FieldName.lifetime).flatMap(KeyLifetime.init) ?? .fresh,
            use: text(FieldName.usedBy).map { Dependent(title: $0, location: bytes(FieldName.location) ?? []) })
    }

    package var fields: [Name: Secret] {
        var fields = [FieldName.key: secret, FieldName.lifetime: Secret(copying: lifetime.rawValue.utf8)]
        fields[FieldName.usedBy] = use.map { Secret(copying: $0.title.utf8) }
        fields[FieldName.location] = use.map { Secret(copying: $0.location) }
        return fields
    }

    package var entry: NamedKey {
        NamedKey(name: name.keyName, lifetime: lifetime, usedBy: [use?.title ?? ""].filter { !$0.isEmpty })
    }
}

extension MortiseError {
    package init(damagedKey name: Name) {
        self.init(.damaged, "The key \(name.keyName.quoted) is damaged.", remedy: .mendKeys)
    }
}
