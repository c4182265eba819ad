import Testing

@testable import MortiseCore
@testable import MortiseStore

/// Expects `body` to fail with `code`, and with `words` in its message.
@discardableResult
func expectFailure<Ignored>(
    _ code: MortiseError.Code, _ words: String = "", sourceLocation: SourceLocation = #_sourceLocation,
    _ body: () throws -> Ignored
) -> MortiseError? {
    guard let error = #expect(throws: MortiseError.self, sourceLocation: sourceLocation, performing: body) else {
        return nil
    }
    #expect(error.code == code, "\(error)", sourceLocation: sourceLocation)
    #expect(words.isEmpty || error.message.contains(words), "\(error)", sourceLocation: sourceLocation)
    return error
}

/// The code that `body` fails with, or nil if it succeeds.
func failure<Ignored>(of body: () throws -> Ignored) -> MortiseError.Code? {
    do { _ = try body() } catch { return MortiseError(error).code }
    return nil
}

extension Secret {
    init(_ text: String) { self.init(copying: text.utf8) }

    var bytes: [UInt8] { withExposedBytes { Array($0) } }

    var text: String { String(decoding: bytes, as: UTF8.self) }
}

extension [UInt8] {
    /// The same bytes with one bit changed, by default in the last.
    func flipped(at index: Int? = nil, bit: Int = 0) -> [UInt8] {
        var bytes = self
        bytes[index ?? count - 1] ^= 1 << bit
        return bytes
    }
}

extension Policy {
    /// A policy with these members, and the cheapest stretching that is allowed.
    static func cheap(_ members: String...) throws -> Policy {
        let all = [#""kdf": {"memoryMiB": 64, "passes": 3}"#] + members
        return try Policy(json: "{\(all.joined(separator: ", "))}".utf8)
    }
}

/// SplitMix64, so that a property test fails the same way every time.
struct SeededRandom: RandomNumberGenerator {
    var seed: UInt64

    mutating func next() -> UInt64 {
        seed &+= 0x9e37_79b9_7f4a_7c15
        let first = (seed ^ seed >> 30) &* 0xbf58_476d_1ce4_e5b9
        let second = (first ^ first >> 27) &* 0x94d0_49bb_1331_11eb
        return second ^ second >> 31
    }

    mutating func number(below limit: Int) -> Int { Int.random(in: 0..<limit, using: &self) }

    mutating func bytes(_ count: Int) -> [UInt8] { (0..<count).map { _ in UInt8(truncatingIfNeeded: next()) } }
}
