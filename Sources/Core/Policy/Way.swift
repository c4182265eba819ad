/// The kinds that together open a vault: `password`, or `fido2+password`.
package struct Way: Equatable, Sendable, CustomStringConvertible {
    /// In the order written, which is the order of prompts among factors of one strength.
    package let kinds: [Kind]

    package init(_ kinds: [Kind]) { self.kinds = kinds }

    /// Reads back a ``description``.
    package init(stored text: String) { kinds = Self.words(of: text).map { Kind($0) } }

    /// The words of `text` between plus signs, without the spaces around them.
    package static func words(of text: String) -> [String] {
        text.split(separator: "+", omittingEmptySubsequences: false).map { word in
            String(word.drop { $0 == " " }.reversed().drop { $0 == " " }.reversed())
        }
    }

    package var description: String { kinds.map(\.description).joined(separator: "+") }

    /// What identifies it in stored data, whatever the order.
    package var name: String { kinds.map(\.description).sorted().joined(separator: "+") }

    package func holds(_ kind: Kind) -> Bool { kinds.contains(kind) }

    package static func == (one: Way, other: Way) -> Bool { Set(one.kinds) == Set(other.kinds) }
}
