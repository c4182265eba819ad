import CMortiseFido2

/// A credential's ES256 public key, known to lie on its curve.
final class PublicKey {
    static let length = 64

    /// The point's x and y, each in 32 big-endian bytes.
    let coordinates: [UInt8]
    private var handle = es256_pk_new()

    init?(coordinates: [UInt8]) {
        self.coordinates = coordinates
        guard handle != nil, coordinates.count == Self.length,
            es256_pk_from_ptr(handle, coordinates, coordinates.count) == FIDO_OK
        else { return nil }
    }

    deinit { es256_pk_free(&handle) }

    /// Whether this key signed the answer in `assertion`, for its challenge, relying party and extensions.
    func hasSigned(_ assertion: OpaquePointer?) -> Bool {
        fido_assert_verify(assertion, 0, COSE_ES256, UnsafeRawPointer(handle)) == FIDO_OK
    }
}
