/// The way to the server behind a managed vault, which signs people in, sets the policy and can revoke a device.
///
/// It is a carrier and no more: requests and answers are opaque to it, and it is Core that checks every answer
/// against the pinned key. So an error, whatever its cause, can neither renew nor revoke anything.
package protocol Authority: Sendable {
    /// Delivers one request, and returns whatever came back. `status` is only for messages.
    typealias Line = (_ endpoint: Endpoint, _ request: [UInt8]) throws -> (status: Int, body: [UInt8])

    /// A line for one thread's requests. Each gives up once nothing has moved for `patience`, or when it is cancelled.
    func line(to address: AuthorityAddress, patience: Duration, isCancelled: @escaping () -> Bool) throws -> Line
}

/// An account at an authority. None of it is secret.
package struct AuthorityAddress: Equatable, Sendable {
    package var url: String
    package var key: AuthorityKey
    package var account: Name

    package init(url: String, key: AuthorityKey, account: Name) {
        (self.url, self.key, self.account) = (url, key, account)
    }

    init(from reader: inout ByteReader) throws {
        self.init(
            url: try reader.text(), key: AuthorityKey(stored: try reader.bytes()),
            account: try Name(received: reader.bytes()))
    }

    func write(to writer: inout ByteWriter) {
        writer.text(url)
        for part in [key.bytes, account.bytes] { writer.bytes(part) }
    }
}
