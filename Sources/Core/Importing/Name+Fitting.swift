extension Name {
    /// Leaves room for the number that ``numbered(_:)`` adds.
    private static let stemBytes = Limits.nameBytes - 16

    /// The valid name that is nearest to `text`, and whether it took more than normalising to get there.
    static func fitting(_ text: String) -> (name: Name, isAltered: Bool) {
        // Nearly every name is plain ASCII, which is in NFC as it is.
        if 1...Limits.nameBytes ~= text.utf8.count, text.utf8.allSatisfy({ 0x20..<0x7f ~= $0 }) {
            return (Name(stored: Array(text.utf8)), false)
        }
        if let name = try? Name(text, as: "name") { return (name, false) }
        let words = text.unicodeScalars.prefix(3 * Limits.nameBytes).split(whereSeparator: \.isControl)
        let name = Name(normalizing: words.map { String($0) }.joined(separator: " "))
        return (name.bytes.isEmpty ? Name(normalizing: "untitled") : name.stem, true)
    }

    /// As much of the name as can take a number, cut between two scalars.
    var stem: Name {
        guard bytes.count > Self.stemBytes else { return self }
        let end = bytes[...Self.stemBytes].lastIndex { !UTF8.isContinuation($0) } ?? 0
        return Name(stored: Array(bytes[..<end]))
    }

    /// "mail (2)".
    func numbered(_ number: Int) -> Name { Name(stored: stem.bytes + " (\(number))".utf8) }
}

/// Hands out numbered names. It remembers how far it got with each stem, so that many clashes take linear time.
struct Numbering {
    private var last: [Name: Int] = [:]

    mutating func next(after name: Name, isTaken: (Name) throws -> Bool) rethrows -> Name {
        var number = last[name.stem] ?? 1
        repeat { number += 1 } while try isTaken(name.numbered(number))
        last[name.stem] = number
        return name.numbered(number)
    }
}
