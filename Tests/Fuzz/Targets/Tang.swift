@testable import MortiseCore
@testable import MortiseTang

/// A server's set of keys, with a new point for each.
private func keySet() throws -> [UInt8] {
    let curve = try accepted(JOSEValue(["crv": JOSEValue(text: "P-256")]))
    let keys = try ["deriveKey", "verify"].map { operation in
        let point = try accepted(JOSEValue.newExchangeKey(like: curve)?.point)
        return #"{"key_ops": ["\#(operation)"], "# + String(decoding: point.encoded.dropFirst(), as: UTF8.self)
    }
    return #"{"keys": [\#(keys.joined(separator: ", "))]}"#.bytes
}

/// An advertisement whose signature is no key's.
private func advertising(_ keys: [UInt8]) -> [UInt8] {
    let urlSafe: [UInt8: UInt8] = [UInt8(ascii: "+"): UInt8(ascii: "-"), UInt8(ascii: "/"): UInt8(ascii: "_")]
    let payload = keys.secret.base64.exposed.filter { $0 != UInt8(ascii: "=") }.map { urlSafe[$0] ?? $0 }
    return #"{"protected": "eyJhbGciOiJFUzI1NiJ9", "signature": "AAAA", "payload": ""#.bytes + payload + #""}"#.bytes
}

/// Whatever answers at the server's address. With an odd first byte the rest is the payload, and otherwise all of it.
let tangAdvertisement = Parser {
    [[1] + (try keySet()), [0] + advertising(try keySet())]
} check: { input in
    let rest = Array(input.dropFirst())
    let answer = try accepted(input.first).isMultiple(of: 2) ? rest : advertising(rest)
    let advertisement = try accepted(Advertisement(answer.secret))
    try require(advertisement.signers.isEmpty, "nobody without a private key signs an advertisement")
    guard let key = advertisement.exchangeKeys.first,
        let made = try? TangBinding.make(at: "http://tang.example", from: advertisement, pinning: key)
    else { return }
    try require(try TangBinding(state: made.binding.state).state == made.binding.state, "a binding reads back")
}

let tangState = Parser {
    let advertisement = try accepted(Advertisement(advertising(try keySet()).secret))
    let key = try accepted(advertisement.exchangeKeys.first)
    return [try TangBinding.make(at: "http://tang.example", from: advertisement, pinning: key).binding.state]
} check: { input in
    let binding = try accepted(try? TangBinding(state: input))
    try require(try TangBinding(state: binding.state).state == binding.state, "a binding reads back")
}
