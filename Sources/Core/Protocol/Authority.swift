/// The transport to a managed vault's server, which signs people in, sets the policy and can revoke a device.
///
/// It only carries bytes: Core signs each request, and checks each answer against the pinned key. So no error of the
/// transport can renew or revoke anything.
public protocol Authority: Sendable {
    /// Delivers one request, and returns whatever came back. `status` is only for messages.
    typealias Line = (_ endpoint: Endpoint, _ request: [UInt8]) throws -> (status: Int, body: [UInt8])

    /// Opens a connection for one thread's requests. A request fails after `timeout` with no progress, or when
    /// cancelled.
    func line(to address: AuthorityAddress, timeout: Duration, isCancelled: @escaping () -> Bool) throws -> Line
}

/// A transport whose host also knows about the machine.
package protocol HostedAuthority: Authority {
    /// The authority key that the machine's administrator has named.
    var namedKey: AuthorityKey? { get }
    var hasEncryptedHome: Bool { get }
}
