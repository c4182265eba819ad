/// The way to the server behind a managed vault, which signs people in, sets the policy and can revoke a device.
///
/// It is a carrier and no more: requests and answers are opaque to it, and it is Core that checks every answer
/// against the pinned key. So an error, whatever its cause, can neither renew nor revoke anything.
public protocol Authority: Sendable {
    /// Delivers one request, and returns whatever came back. `status` is only for messages.
    typealias Line = (_ endpoint: Endpoint, _ request: [UInt8]) throws -> (status: Int, body: [UInt8])

    /// A line for one thread's requests. Each gives up once nothing has moved for `timeout`, or when it is cancelled.
    func line(to address: AuthorityAddress, timeout: Duration, isCancelled: @escaping () -> Bool) throws -> Line
}
