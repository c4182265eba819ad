extension Name {
    /// Leaves room for the number that ``numbered(_:)`` adds.
    private static let stemBytes = Limits.nameBytes - 16

    /// The nearest valid name to `text`, and whether that took more than Unicode normalisation.
    static func sanitized(_ text: String) -> (name: Name, isAltered: Bool) {
        // Nearly every name is plain ASCII, which is in NFC as it is.
        if 1...Limits.nameBytes ~= text.utf8.count, text.utf8.allSatisfy({ 0x20..<0x7f ~= $0 }) {
            return (Name(stored: Array(text.utf8)), false)
        }
        if let name = try? Name(text, as: "name") { return (name, false) }
        let words = text.unicodeScalars.prefix(3 * Limits.nameBytes).split(whereSeparator: \.isControl)
        let name = Name(normalizing: words.map { String($0) }.joined(separator: " "))
        return (name.bytes.isEmpty ? Name(normalizing: "untitled") : name.stem, true)
    }

    /// The name, cut at a scalar boundary if need be to leave room for a number.
    var stem: Name {
        guard bytes.count > Self.stemBytes else { return self }
        let end = bytes[...Self.stemBytes].lastIndex { !UTF8.isContinuation($0) } ?? 0
        return Name(stored: Array(bytes[..<end]))
    }

    /// The name with a number, such as "mail (2)".
    func numbered(_ number: Int) -> Name { Name(stored: stem.bytes + " (\(number))".utf8) }
}

/// Generates numbered names. It remembers the last number for each stem, so that many clashes take linear time.
struct NameNumbering {
    private var last: [Name: Int] = [:]

    mutating func next(after name: Name, isTaken: (Name) throws -> Bool) rethrows -> Name {
        var number = last[name.stem] ?? 1
        repeat { number += 1 } while try isTaken(name.numbered(number))
        last[name.stem] = number
        return name.numbered(number)
    }
}
