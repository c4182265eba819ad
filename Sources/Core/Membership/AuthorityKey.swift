/// The public key that a device pins. Only what it has signed renews, revokes or fills a vault.
package struct AuthorityKey: Equatable, Sendable, CustomStringConvertible {
    package let bytes: [UInt8]

    package init(of key: SigningKey) { bytes = key.publicKey }

    package init(stored bytes: [UInt8]) { self.bytes = bytes }

    /// Reads the 64 hexadecimal digits that `mortise-authority init` prints. Case and white space do not matter.
    package init?(_ text: String) {
        let digits = String(decoding: text.utf8.filter { $0 > .space }, as: UTF8.self)
        guard let bytes = [UInt8](hex: digits), bytes.count == keyBytes else { return nil }
        self.bytes = bytes
    }

    package var description: String { bytes.hex }
}

/// The public key of a device, which is also its name at the authority.
package struct DeviceIdentity: Hashable, Sendable {
    package let bytes: [UInt8]

    package init(_ bytes: [UInt8]) { self.bytes = bytes }

    /// What people see: sixteen hexadecimal digits. The authority lets no two devices share one.
    package var id: String { bytes.prefix(8).hex }
}
