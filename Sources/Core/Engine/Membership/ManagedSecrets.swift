/// What the keyring of a managed vault holds besides.
package struct ManagedSecrets: Sendable {
    package let authority: AuthorityKey
    /// Seals data requests. Without it, whoever had the locked device could fetch the account's data.
    package var dataKey: SharedKey
    package var policyVersion: Int64

    package init(authority: AuthorityKey, dataKey: SharedKey, policyVersion: Int64) {
        self.authority = authority
        self.dataKey = dataKey
        self.policyVersion = policyVersion
    }
}

extension ManagedSecrets {
    package init(from reader: inout ByteReader) throws {
        self.init(
            authority: AuthorityKey(stored: try reader.bytes()), dataKey: try SharedKey(reader.secret()),
            policyVersion: try reader.i64())
    }

    package func write(to writer: inout ByteWriter) {
        writer.bytes(authority.bytes)
        writer.secret(dataKey.secret)
        writer.i64(policyVersion)
    }

    /// Whether the header's policy is one that this authority signed, and no older than the last that was split by.
    func vouches(for header: Header) -> Bool {
        guard let membership = header.membership else { return false }
        return membership.address.key == authority && membership.grant.policyVersion >= policyVersion
            && (try? header.policy.replaced(by: Policy(managedJSON: membership.grant.policy))) == header.policy
    }
}
