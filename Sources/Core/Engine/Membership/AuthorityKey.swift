/// The public key that a device pins. Only what it has signed renews, revokes or fills a vault.
package struct AuthorityKey: Equatable, Sendable, CustomStringConvertible {
    package let bytes: [UInt8]

    package init(of key: SigningKey) { bytes = key.publicKey }

    package init(stored bytes: [UInt8]) { self.bytes = bytes }

    /// Reads the 64 hexadecimal digits that `mortise-authority init` prints. Case and white space do not matter.
    package init?(_ text: String) {
        let digits = text.utf8.filter { $0 > 0x20 }.map { Character(Unicode.Scalar($0)).hexDigitValue }
        let values = digits.compactMap { $0.map(UInt8.init) }
        guard values.count == 2 * keyBytes, digits.count == values.count else { return nil }
        bytes = stride(from: 0, to: values.count, by: 2).map { values[$0] << 4 | values[$0 + 1] }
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
