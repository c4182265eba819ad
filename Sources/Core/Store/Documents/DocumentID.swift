/// Names one version of one document: its slot, and then the salt with which its file starts.
///
/// Successive versions share a slot, which is the name of the newest one's file. Format 1 has no salt here: each of its
/// versions is alone in its slot.
package struct DocumentID: Hashable, Sendable {
    package let bytes: [UInt8]

    var slot: [UInt8] { Array(bytes.prefix(identifierBytes)) }

    var salt: [UInt8] { Array(bytes.dropFirst(identifierBytes)) }
}

extension DocumentID {
    init(slot: [UInt8], salt: [UInt8]) { bytes = slot + salt }

    /// Nil for a name that no version's file has.
    init?(fileName: String) {
        guard let bytes = [UInt8](hex: fileName), bytes.hex == fileName,
            [identifierBytes, identifierBytes + Cobblestone.saltBytes].contains(bytes.count)
        else { return nil }
        self.bytes = bytes
    }
}
