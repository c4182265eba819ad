/// The kinds that together open a vault: `password`, or `fido2+password`.
struct Way: Equatable, Sendable, CustomStringConvertible {
    /// In the order written, which is the order of prompts among factors of one strength.
    let kinds: [Kind]

    init(_ kinds: [Kind]) { self.kinds = kinds }

    /// Reads back a ``description``.
    init(stored text: String) { kinds = Self.words(of: text).map { Kind($0) } }

    /// The words of `text` between plus signs, without the spaces around them.
    static func words(of text: String) -> [String] {
        text.split(separator: "+", omittingEmptySubsequences: false).map { word in
            String(word.drop { $0 == " " }.reversed().drop { $0 == " " }.reversed())
        }
    }

    var description: String { kinds.map(\.description).joined(separator: "+") }

    /// What identifies it in stored data, whatever the order.
    var name: String { kinds.map(\.description).sorted().joined(separator: "+") }

    func holds(_ kind: Kind) -> Bool { kinds.contains(kind) }

    static func == (one: Way, other: Way) -> Bool { Set(one.kinds) == Set(other.kinds) }
}
