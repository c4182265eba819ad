import MortiseCore

/// Related parsers that are fuzzed together. An input's first byte picks one, which gets the rest.
struct Target: Sendable {
    static let all: [Target] = [
        .wire, .plugin, .header, .backup, .recoveryKey, .policy, .import, .checkIn, .storage, .desktop,
    ]

    let name: String
    let parsers: [Parser]

    /// Returns whether the input was accepted. Whatever it throws is a finding.
    func run(_ input: [UInt8]) throws -> Bool {
        guard let choice = input.first else { return false }
        do { try parsers[Int(choice) % parsers.count].check(Array(input.dropFirst())) } catch is Refused {
            return false
        }
        return true
    }

    var findings: [[UInt8]] {
        parsers.enumerated().flatMap { choice, parser in parser.findings.map { [UInt8(choice)] + $0 } }
    }

    func seeds() throws -> [[UInt8]] {
        try parsers.enumerated().flatMap { choice, parser in try parser.seeds().map { [UInt8(choice)] + $0 } }
    }
}

struct Parser: Sendable {
    /// Inputs that once broke a rule.
    var findings: [[UInt8]] = []
    /// Inputs that it accepts, from which the fuzzer starts.
    let seeds: @Sendable () throws -> [[UInt8]]
    /// Parses one input, and checks what must hold of the result.
    let check: @Sendable ([UInt8]) throws -> Void
}

/// The input was turned down in a way that the parser documents.
struct Refused: Error {}

struct BrokenRule: Error {
    let rule: String
}

/// Runs a parser that may refuse its input with one of `codes`, and in no other way.
func refusing<Value>(with codes: MortiseError.Code..., parse: () throws -> Value) throws -> Value {
    do { return try parse() } catch let error as MortiseError where codes.contains(error.code) { throw Refused() }
}

/// The result of a parser that refuses with nil.
func accepted<Value>(_ value: Value?) throws -> Value {
    guard let value else { throw Refused() }
    return value
}

func require(_ holds: Bool, _ rule: String) throws { if !holds { throw BrokenRule(rule: rule) } }
