/// A symmetric key that the authority holds: a device's data key, or one of the keys of its own store.
package typealias SharedKey = TransientKey<Role.Shared>

extension SharedKey {
    /// Encrypts. The result opens only for the same purpose, and with the same parts in `place`.
    package func seal(_ plaintext: Secret, for purpose: Purpose, at place: [[UInt8]]) -> [UInt8] {
        seal(plaintext, in: Self.context(purpose, place))
    }

    package func open(_ sealed: [UInt8], for purpose: Purpose, at place: [[UInt8]]) -> Secret? {
        open(sealed, in: Self.context(purpose, place))
    }

    private static func context(_ purpose: Purpose, _ place: [[UInt8]]) -> Context {
        Context(purpose: purpose, vaultID: [], keyID: [], object: ByteWriter.bytes { $0.list(place) { $0.bytes($1) } })
    }
}
