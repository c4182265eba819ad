/// The secrets that outlive a screen lock. They are encrypted under one key, since locked memory is scarce.
package struct SessionKeys: Sendable {
    /// Nil if there are none.
    private let key: LockedKey<Role.Session>?
    private var sealed: [Name: [UInt8]] = [:]

    package init(_ secrets: [Name: Secret]) throws {
        key = secrets.isEmpty ? nil : try LockedKey()
        for (name, secret) in secrets { sealed[name] = key?.seal(secret, in: Self.context(of: name)) }
    }

    package var names: Set<Name> { Set(sealed.keys) }

    package var isEmpty: Bool { sealed.isEmpty }

    package subscript(name: Name) -> Secret? { sealed[name].flatMap { key?.open($0, in: Self.context(of: name)) } }

    private static func context(of name: Name) -> Context {
        Context(purpose: .heldKey, vaultID: [], keyID: [], object: name.bytes)
    }
}
