/// The extra contents of a managed vault's keyring.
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
}
