/// An authority's statement, signed with one of its keys, that another key takes that one's place.
package struct KeyHandover: Equatable, Sendable {
    package let former: AuthorityKey
    package let next: AuthorityKey
    private let signature: [UInt8]

    package init(from key: SigningKey, to next: AuthorityKey) {
        former = AuthorityKey(of: key)
        self.next = next
        signature = key.sign(next.bytes, as: .keyHandover)
    }

    /// Throws unless the former key has signed it.
    package init(from reader: inout ByteReader) throws {
        former = AuthorityKey(stored: try reader.bytes())
        next = AuthorityKey(stored: try reader.bytes())
        signature = try reader.bytes()
        guard next.bytes.count == keyBytes,
            SigningKey.verify(signature, of: next.bytes, as: .keyHandover, by: former.bytes)
        else { throw ByteReader.malformed }
    }

    package func write(to writer: inout ByteWriter) {
        for part in [former.bytes, next.bytes, signature] { writer.bytes(part) }
    }
}

extension AuthorityAddress {
    /// Whether this is the pinned key, or one that has handed over to it.
    package func hasHad(_ key: AuthorityKey) -> Bool { key == self.key || handovers.contains { $0.former == key } }

    /// Whether the two have one authority, perhaps before and after it replaced its key.
    package func hasSameAuthority(as other: AuthorityAddress) -> Bool { hasHad(other.key) || other.hasHad(key) }

    package func hasSameAccount(as other: AuthorityAddress) -> Bool {
        hasSameAuthority(as: other) && account == other.account
    }

    /// The address under the next key. Nil unless the pinned key hands over, to one that it has never been.
    package func following(_ handover: KeyHandover) -> AuthorityAddress? {
        guard handover.former == key, !hasHad(handover.next) else { return nil }
        var address = self
        address.key = handover.next
        address.handovers.append(handover)
        return address
    }

    package func writeHandovers(to writer: inout ByteWriter) { writer.list(handovers) { $1.write(to: &$0) } }

    /// Throws unless they form a chain that ends at the pinned key.
    package mutating func readHandovers(from reader: inout ByteReader) throws {
        let chain = try reader.list(KeyHandover.init(from:))
        guard chain.map(\.next) == chain.dropFirst().map(\.former) + [key] else { throw ByteReader.malformed }
        handovers = chain
    }
}
