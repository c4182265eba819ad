/// Identifies one version of a document: its slot, followed by the salt at the start of its file.
///
/// Successive versions share a slot, which is the file name of the newest. Format 1's IDs have no salt, since each of
/// its versions has a slot to itself.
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
