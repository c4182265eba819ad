import MortiseFactors
import Testing

@testable import MortiseCore
@testable import MortiseEngine
@testable import MortiseStore

@Suite struct TypedSecretTests {
    /// The bytes 100 to 131 and the first three of their BLAKE2b-256 digest, in Crockford's base 32.
    private let spelling = "CHJP-CSV8-D5N6-PV3D-DSQQ-0WBJ-EDT7-AXKQ-F1WQ-MYVW-FNZ7-Z041-GA1V-VWJ7"
    private let alphabet = Array("0123456789ABCDEFGHJKMNPQRSTVWXYZ")

    /// What a factor is given when `bytes` are typed.
    private func mediated(_ bytes: [UInt8]) throws -> [UInt8] {
        try GuardedConversation(host: Person(bytes: bytes), lease: Lease(revocation: .locked)).ask(Prompt("Secret"))
            .bytes
    }

    private func read(_ text: String) throws -> [UInt8] {
        do { return try RecoveryKey().derive(state: [], asking: Person(text)).bytes } catch {
            throw MortiseError(error, from: "recovery")
        }
    }

    @Test func rule17_aPasswordOpensHoweverItsAccentsAreComposed() throws {
        let bench = try Bench()
        try bench.add("password", typing: "cafe\u{301} cr\u{e8}me")
        bench.expectOpens(with: "password", typing: "caf\u{e9} cre\u{300}me")
    }

    @Test(arguments: [
        ("e\u{301}", "\u{e9}"), ("\u{212b}", "\u{c5}"), ("\u{1112}\u{1161}\u{11ab}", "\u{d55c}"),
        ("q\u{307}\u{323}", "q\u{323}\u{307}"), ("\u{958}", "\u{915}\u{93c}"), ("\u{1f82}", "\u{1f82}"),
        ("\u{390}", "\u{390}"), ("\u{1d160}", "\u{1d158}\u{1d165}\u{1d16e}"),
    ])
    func rule17_typedSecretsAreNormalisedToNFC(typed: String, expected: String) throws {
        #expect(try mediated(Array(typed.utf8)) == Array(expected.utf8))
    }

    @Test(arguments: ["", " a ", "a\t", "a\r", "a\0b", "\u{feff}a", "a\u{ad}b", "Aa", "\u{fb01}\u{2460}\u{ff21}"])
    func rule17_nothingIsTrimmedOrFolded(typed: String) throws {
        #expect(try mediated(Array(typed.utf8)) == Array(typed.utf8))
    }

    @Test func rule17_aSecretIsNeverCut() throws {
        let bench = try Bench()
        let long = "\0" + String(repeating: "x", count: 1022)
        expectFailure(.badInput, "1024 bytes") { try bench.add("password", typing: long + "ab") }
        try bench.add("password", typing: long + " ")
        expectFailure(.wrongSecret) { try bench.unlock("password", typing: long) }
        bench.expectOpens(with: "password", typing: long + " ")
    }

    @Test(
        arguments: [[0xff], [0x61, 0xc3], [0xc0, 0x80], [0xed, 0xa0, 0x80], [0xf4, 0x90, 0x80, 0x80]] as [[UInt8]])
    func rule17_whatIsNotUTF8IsRefused(bytes: [UInt8]) {
        expectFailure(.badInput, "UTF-8") { try mediated(bytes) }
    }

    @Test func rule17_aRecoveryKeyHas256RandomBits() throws {
        let keys = try (1...64).map { _ in
            let person = Person()
            let key = try RecoveryKey().enroll(EnrollmentRequest(conversation: person)).secret.bytes
            let text = try #require(person.given.first)
            #expect(try read(text) == key)
            #expect(text.split(separator: "-").map(\.count) == Array(repeating: 4, count: 14))
            return key
        }
        #expect(keys.allSatisfy { $0.count == 32 })
        #expect((0..<256).allSatisfy { bit in Set(keys.map { $0[bit / 8] >> (bit % 8) & 1 }).count == 2 })
    }

    @Test func rule17_aRecoveryKeyIgnoresCaseSpacesDashesAndLookAlikes() throws {
        let swaps = [
            ("-", ""), ("-", " "), ("-", " \u{2013}\t"), ("-", "\u{a0}\u{200b}"), ("0", "O"), ("0", "o"), ("1", "I"),
            ("1", "l"), ("1", "L"), ("V", "U"),
        ]
        try #require(swaps.allSatisfy { spelling.contains($0.0) })
        for text in [spelling, spelling.lowercased(), " \(spelling) "] + swaps.map({ spelling.replacing($0, with: $1) })
        {
            #expect(try read(text) == Array(100..<132), "\(text)")
        }
    }

    @Test func rule17_everySingleSlipInARecoveryKeyIsCaught() {
        let symbols = spelling.filter { $0 != "-" }.map { $0 }
        var slips: Set<[Character]> = []
        for index in symbols.indices {
            let before = Array(symbols[..<index])
            let rest = Array(symbols[index...])
            slips.insert(before + rest.dropFirst())
            slips.insert(before + rest.prefix(1) + rest)
            slips.insert(before + rest.prefix(2).reversed() + rest.dropFirst(2))
            for other in alphabet + ["?", "\u{e9}"] { slips.insert(before + [other] + rest.dropFirst()) }
        }
        slips.remove(symbols)
        #expect(slips.count > 56 * 33)
        #expect(slips.map { String($0) }.filter { slip in failure { try read(slip) } != .badInput } == [])
    }

    @Test func rule17_aSlipIsToldApartFromAWrongKey() throws {
        let bench = try Bench()
        expectFailure(.badInput, "checksum") { try bench.unlock("recovery", typing: "1" + spelling.dropFirst()) }
        expectFailure(.wrongSecret) { try bench.unlock("recovery", typing: spelling) }
    }

    @Test func aPersonGetsThreeGoesAtANewSecretAndAScriptOne() throws {
        let bench = try Bench()
        let person = Person("a", "b", "c", newPassword, interactive: true)
        let script = Person("a", newPassword)
        for asked in [person, script] {
            expectFailure(.refused) { try bench.vault.changeBaseline(proof: bench.proof, asking: asked) }
        }
        #expect((person.prompts.count, script.prompts.count) == (3, 1))
    }

    @Test(arguments: ["password", "passcode", "pin", "recovery"] as [Kind])
    func aTypedFactorTakesNoOptions(kind: Kind) throws {
        let bench = try Bench()
        expectFailure(.badInput, "colour") {
            try bench.vault.addFactor(kind, options: ["colour": "red"], proof: bench.proof, asking: Person())
        }
    }
}
