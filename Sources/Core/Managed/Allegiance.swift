/// What the keyring of a managed vault holds besides.
struct Allegiance: Sendable {
    let authority: AuthorityKey
    /// Seals data requests. Without it, whoever had the locked device could fetch the account's data.
    var dataKey: SharedKey
    var policyVersion: Int64
}

extension Allegiance {
    init(from reader: inout ByteReader) throws {
        self.init(
            authority: AuthorityKey(stored: try reader.bytes()), dataKey: try SharedKey(reader.secret()),
            policyVersion: try reader.i64())
    }

    func write(to writer: inout ByteWriter) {
        writer.bytes(authority.bytes)
        writer.secret(dataKey.secret)
        writer.i64(policyVersion)
    }

    /// Whether the header's policy is one that this authority signed, and no older than the last that was dealt by.
    func vouches(for header: Header) -> Bool {
        guard let membership = header.membership else { return false }
        return membership.address.key == authority && membership.grant.policyVersion >= policyVersion
            && (try? header.policy.replaced(by: Policy(managedJSON: membership.grant.policy))) == header.policy
    }
}
