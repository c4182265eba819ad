/// The name of a sort of factor, as policies and stored vaults spell it: `[a-z][a-z0-9-]{0,31}`.
public struct Kind: Hashable, Sendable, ExpressibleByStringLiteral, CustomStringConvertible {
    /// The name.
    public let description: String

    /// Names a kind. A registry refuses a factor whose name is not well formed.
    public init(_ name: String) { description = name }

    /// Names a kind with a literal.
    public init(stringLiteral name: String) { self.init(name) }

    package var isWellFormed: Bool {
        let letters = UInt8(ascii: "a")...UInt8(ascii: "z")
        let digits = UInt8(ascii: "0")...UInt8(ascii: "9")
        let bytes = description.utf8
        guard let first = bytes.first, letters ~= first, bytes.count <= 32 else { return false }
        return bytes.allSatisfy { letters ~= $0 || digits ~= $0 || $0 == UInt8(ascii: "-") }
    }
}

/// Whether a factor's secret could be guessed.
@nonexhaustive(warn) public enum Strength: String, Sendable {
    /// Chosen by a person. The vault stretches it, binds it to the device and counts every try.
    case guessable
    /// At least 256 random bits. It is never counted or delayed.
    case strong
}
