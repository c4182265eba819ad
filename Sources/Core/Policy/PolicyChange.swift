/// A change to a policy that may not be known yet, such as the one inside a backup.
package struct PolicyChange: Sendable {
    package let applied: @Sendable (_ to: Policy) throws -> Policy

    /// Sets every key.
    package init(replacingWith policy: Policy) { applied = { _ in policy } }

    /// Sets the keys that a file gives. A bad file is refused here, before anyone is asked for a secret.
    package init(file: [UInt8]) throws {
        _ = try Policy().updated(by: file)
        applied = { try $0.updated(by: file) }
    }
}

extension Policy {
    /// The policy that follows this one in the same vault.
    package func changed(by change: PolicyChange?) throws -> Policy { try replaced(by: change?.applied(self)) }
}
