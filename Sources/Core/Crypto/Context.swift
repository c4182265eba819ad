/// The associated data of a ciphertext: where it belongs. The ciphertext opens in no other context.
package struct Context {
    var purpose: Purpose
    package var vaultID: [UInt8]
    /// The identifier of the key that it is encrypted under or, for a wrapper, that it wraps.
    package var keyID: [UInt8]
    package var object: [UInt8] = []
    package var field: [UInt8] = []

    package init(purpose: Purpose, vaultID: [UInt8], keyID: [UInt8], object: [UInt8] = [], field: [UInt8] = []) {
        self.purpose = purpose
        self.vaultID = vaultID
        self.keyID = keyID
        self.object = object
        self.field = field
    }

    package func encoded(algorithm: String) -> Secret { ByteWriter.secret { write(algorithm: algorithm, to: &$0) } }

    func write(algorithm: String, to writer: inout ByteWriter) {
        purpose.write(algorithm: algorithm, to: &writer)
        writer.bytes(vaultID)
        writer.bytes(keyID)
        writer.bytes(object)
        writer.bytes(field)
    }
}
