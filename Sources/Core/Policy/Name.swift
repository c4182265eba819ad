/// The name of a record or field, or a label: NFC text without control characters.
///
/// Names compare by their bytes, where `String` would follow the standard library's own idea of Unicode.
package struct Name: Hashable, Comparable, Sendable {
    package let bytes: [UInt8]

    /// Takes a name as it was stored.
    package init(stored bytes: [UInt8]) { self.bytes = bytes }

    /// Checks and normalises a name from outside. `role` is what a message calls it.
    package init(_ text: String, as role: String, limit: Int = Limits.nameBytes) throws {
        func refuse(_ cause: String) -> MortiseError {
            MortiseError(
                .badInput, "The \(role) \(cause).",
                remedy: .advice("Use 1 to \(limit) bytes of text without control characters."))
        }
        guard !text.isEmpty else { throw refuse("is empty") }
        // Composing shrinks text to no less than a third.
        guard text.utf8.count <= 3 * limit else { throw refuse("is too long") }
        guard !text.unicodeScalars.contains(where: \.isControl) else { throw refuse("has a control character") }
        self.init(normalizing: text)
        guard bytes.count <= limit else { throw refuse("is too long") }
    }

    /// Normalises text that is only to be compared with names.
    package init(normalizing text: String) {
        bytes = Secret(copying: text.utf8).normalized?.withExposedBytes { Array($0) } ?? Array(text.utf8)
    }

    // An array would feed the hasher one byte at a time.
    package func hash(into hasher: inout Hasher) { bytes.withUnsafeBytes { hasher.combine(bytes: $0) } }

    package var text: String { String(decoding: bytes, as: UTF8.self) }

    package static func < (one: Name, other: Name) -> Bool { one.bytes.lexicographicallyPrecedes(other.bytes) }
}

extension Name {
    /// Takes a name from the other end, which must have checked and normalised it.
    package init(received bytes: [UInt8]) throws {
        self.init(stored: bytes)
        guard 1...Limits.nameBytes ~= bytes.count else { throw ByteReader.malformed }
        guard bytes.allSatisfy({ 0x20..<0x7f ~= $0 }) || (try? Name(text, as: "name")) == self else {
            throw ByteReader.malformed
        }
    }
}
