/// An account at an authority. None of it is secret.
public struct AuthorityAddress: Equatable, Sendable {
    /// Where the authority is.
    public package(set) var url: String
    package var key: AuthorityKey
    package var account: Name
    /// How the pinned key came to replace the one that the vault was made with, oldest first. They are stored apart.
    package var handovers: [KeyHandover] = []

    /// `key` is the 64 hexadecimal digits that `mortise-authority init` prints. Throws `badInput` if it is not.
    public init(url: String, key: String, account: String) throws {
        guard let key = AuthorityKey(key) else {
            throw MortiseError(.badInput, "The authority's key is not 64 hexadecimal digits.")
        }
        self.init(url: url, key: key, account: try Name(account, as: "account's name"))
    }

    package init(url: String, key: AuthorityKey, account: Name) {
        self.url = url
        self.key = key
        self.account = account
    }

    package init(from reader: inout ByteReader) throws {
        self.init(
            url: try reader.text(), key: AuthorityKey(stored: try reader.bytes()),
            account: try Name(received: reader.bytes()))
    }

    package func write(to writer: inout ByteWriter) {
        writer.text(url)
        for part in [key.bytes, account.bytes] { writer.bytes(part) }
    }
}
