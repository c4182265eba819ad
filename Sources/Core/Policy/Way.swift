/// The kinds that together open a vault: `password`, or `fido2+password`.
///
/// A kind that is repeated stands for that many different enrolments of it.
package struct Way: Hashable, Sendable, CustomStringConvertible {
    /// In the order written, which is the order of prompts among factors of one strength.
    package let kinds: [Kind]

    /// What identifies it in stored data, whatever the order.
    package let name: String

    package init(_ kinds: [Kind]) {
        self.kinds = kinds
        name = kinds.map(\.description).sorted().joined(separator: "+")
    }

    /// Reads back a ``description``.
    package init(stored text: String) { self.init(Self.words(of: text).map { Kind($0) }) }

    /// The words of `text` between plus signs, without the spaces around them.
    package static func words(of text: String) -> [String] {
        text.split(separator: "+", omittingEmptySubsequences: false).map { word in
            String(word.drop { $0 == " " }.reversed().drop { $0 == " " }.reversed())
        }
    }

    package var description: String { kinds.map(\.description).joined(separator: "+") }

    package func holds(_ kind: Kind) -> Bool { kinds.contains(kind) }

    /// How many enrolments of `kind` it takes.
    package func count(of kind: Kind) -> Int { kinds.count { $0 == kind } }

    package var repeatsKind: Bool { kinds.contains { count(of: $0) > 1 } }

    /// The kinds that it still needs, given the kind of each enrolment. One that is needed twice more comes twice.
    package func missing(from enrolled: [Kind]) -> [Kind] {
        var unused = enrolled
        return kinds.filter { kind in unused.firstIndex(of: kind).map { unused.remove(at: $0) } == nil }
    }

    package static func == (one: Way, other: Way) -> Bool { one.name == other.name }

    package func hash(into hasher: inout Hasher) { hasher.combine(name) }
}

extension Array {
    /// Each choice of `count` items, in their order.
    package func combinations(of count: Int) -> [[Element]] {
        guard count > 0 else { return [[]] }
        return indices.flatMap { first in
            Array(self[(first + 1)...]).combinations(of: count - 1).map { [self[first]] + $0 }
        }
    }
}

extension Array where Element: Hashable {
    /// Without repeats, in order.
    package var distinct: [Element] {
        var seen = Set<Element>()
        return filter { seen.insert($0).inserted }
    }
}
