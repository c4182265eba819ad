/// Where a ciphertext belongs. It is authenticated with the ciphertext, which therefore opens nowhere else.
struct Context {
    var purpose: Purpose
    var vaultID: [UInt8]
    /// The identifier of the key that it is encrypted under or, for a wrapper, that it wraps.
    var keyID: [UInt8]
    var object: [UInt8] = []
    var field: [UInt8] = []

    func encoded(algorithm: String) -> Secret {
        ByteWriter.secret { writer in
            purpose.write(algorithm: algorithm, to: &writer)
            writer.bytes(vaultID)
            writer.bytes(keyID)
            writer.bytes(object)
            writer.bytes(field)
        }
    }
}
