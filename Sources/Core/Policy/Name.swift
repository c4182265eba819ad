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

// A named key is stored as a record, and so has a record's history, rotation, backup and sync. That record's name starts
// with a control character, which no other name can hold.
extension Name {
    private static let keyMark: UInt8 = 1

    /// What the tags of those records start with, so that they can be found and counted without decrypting any name.
    package static let keyTagPrefix = Array("named key".utf8)

    /// The name of the record that holds the key called `text`.
    package init(ofKey text: String) throws {
        self = try Name(text, as: "key's name", limit: Limits.keyNameBytes).ofKeyRecord
    }

    /// Takes a record's name from outside. `check` validates all but a key's mark.
    package init(ofRecord bytes: [UInt8], check: ([UInt8]) throws -> Name) rethrows {
        self = try bytes.first == Self.keyMark ? check(Array(bytes.dropFirst())).ofKeyRecord : check(bytes)
    }

    package var isOfKey: Bool { bytes.first == Self.keyMark }

    /// The key's own name, if this is the name of its record.
    package var keyName: String { String(decoding: bytes.dropFirst(), as: UTF8.self) }

    /// How a message names the record or the key.
    package var shown: String { isOfKey ? "the key \(keyName.quoted)" : text.quoted }

    private var ofKeyRecord: Name { Name(stored: [Self.keyMark] + bytes) }
}
