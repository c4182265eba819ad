@testable import MortiseCore
@testable import MortiseEngine
@testable import MortiseFactors
@testable import MortiseStore

extension Target {
    static let recoveryKey = Target(name: "recovery-key", parsers: [typed, copied, normalized])
}

private func derive(from text: [UInt8]) throws -> Secret {
    do { return try RecoveryKey().derive(state: [], asking: Typist(answer: text.secret).mediated) } catch {
        throw MortiseError(error, from: "recovery")
    }
}

private let typed = Parser {
    let text = String(decoding: RecoveryText.encode(.fixed(0x10)).exposed, as: UTF8.self)
    return [text.bytes, (" \u{2014}" + text.lowercased() + "\u{200b}\n").bytes]
} check: { input in
    let key = try refusing(with: .badInput) { try derive(from: input) }
    let lookAlikes: [Character: Character] = ["O": "0", "I": "1", "L": "1", "|": "1", "U": "V"]
    let symbols = try accepted(input.secret.normalized).exposed.filter { 0x21..<0x7f ~= $0 && $0 != UInt8(ascii: "-") }
    let meant = String(decoding: symbols, as: UTF8.self).uppercased().map { lookAlikes[$0] ?? $0 }
    let printed = String(decoding: RecoveryText.encode(key).exposed, as: UTF8.self).filter { $0 != "-" }
    try require(meant.elementsEqual(printed), "only the text of a key gives that key")
}

/// The fuzzer seldom hits a checksum. So here it gives a key, and then a byte for how each symbol is copied out.
private let copied = Parser {
    [Array(0..<120)]
} check: { input in
    guard input.count >= RecoveryText.keyBytes else { throw Refused() }
    let original = Secret(copying: input.prefix(RecoveryText.keyBytes))
    var habits = input.dropFirst(RecoveryText.keyBytes)
    let gaps = ["", " ", "-", "\t", "\u{a0}", "\u{2013}", "\u{ad}", "\u{3000}"]
    let text = String(decoding: RecoveryText.encode(original).exposed, as: UTF8.self).map { symbol in
        let habit = Int(habits.popFirst() ?? 0)
        let forms = [symbol] + Array(["0": "O", "1": "IL|", "V": "U"][symbol] ?? "")
        let form = String(forms[habit / 16 % forms.count])
        return (habit & 8 == 0 ? form : form.lowercased()) + gaps[habit % gaps.count]
    }
    try require(try derive(from: text.joined().bytes).matches(original), "a key is read however it was copied")
}

/// Every typed secret goes through this first.
private let normalized = Parser {
    ["cafe\u{301} \u{1100}\u{1161} \u{1f82} \u{390} \u{1d160} \u{fb2c}".bytes]
} check: { input in
    let normal = input.secret.normalized
    try require((normal != nil) == (String(validating: input, as: UTF8.self) != nil), "just UTF-8 has a normal form")
    let once = try accepted(normal)
    try require(once.normalized?.matches(once) == true, "a normal form is its own")
}
