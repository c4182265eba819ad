/// What the account key wraps for one version of a document.
package struct DocumentHead: Sendable {
    package var id: DocumentID
    package var key: DocumentKey
    package var name: Name
    package var size = 0
    /// The ID of the account key that was current when `key` was created. Empty for a version written by format 1.
    var origin: [UInt8]

    /// The context that the file is bound to. Each slot has one key, so the slot serves as key ID and no rotation changes it.
    package func context(inVault vaultID: [UInt8]) -> Secret { Self.context(ofSlot: id.slot, inVault: vaultID) }

    package static func context(ofSlot slot: [UInt8], inVault vaultID: [UInt8]) -> Secret {
        Context(purpose: .document, vaultID: vaultID, keyID: slot, object: slot).encoded(algorithm: "Cobblestone-256")
    }
}

extension DocumentHead {
    /// Nil unless `sealed` is this version's head, encrypted under these keys.
    init?(opening sealed: [UInt8], of id: DocumentID, with keys: VaultKeys) {
        let context = keys.generation.context(.documentKey, object: id.bytes)
        guard let plaintext = keys.account.openPadded(sealed, in: context) else { return nil }
        let head = try? ByteReader.decode(plaintext) {
            DocumentHead(
                id: id, key: try DocumentKey($0.secret()), name: Name(stored: try $0.bytes()), size: Int(try $0.i64()),
                origin: $0.remaining > 0 ? try $0.bytes() : [])
        }
        guard let head, 0...Limits.documentBytes ~= head.size else { return nil }
        self = head
    }

    package func sealed(under keys: VaultKeys) -> [UInt8] {
        let plaintext = ByteWriter.secret { writer in
            writer.secret(key.secret)
            writer.bytes(name.bytes)
            writer.i64(Int64(size))
            writer.bytes(origin)
        }
        return keys.account.sealPadded(plaintext, in: keys.generation.context(.documentKey, object: id.bytes))
    }
}
