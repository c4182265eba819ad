import Testing

/// Keeps the fuzz targets in step with the formats. The search itself is `make fuzz`.
@Suite struct SeedTests {
    /// A seed that is refused would leave the fuzzer outside a seal or a signature, finding nothing.
    @Test(arguments: Target.all)
    func everySeedIsAccepted(by target: Target) throws {
        for (number, seed) in try target.seeds().enumerated() { #expect(try target.run(seed), "seed \(number)") }
    }

    @Test func whatOnceBrokeARuleNoLongerDoes() {
        for target in Target.all {
            for input in target.findings { #expect(throws: Never.self, "\(target.name)") { try target.run(input) } }
        }
    }

    @Test(arguments: Target.all)
    func aSeedThatIsCutOrAlteredBreaksNoRule(of target: Target) throws {
        var verdicts: Set<Bool> = []
        for seed in try target.seeds() {
            for position in stride(from: 1, to: seed.count, by: seed.count / 8 + 1) {
                var altered = seed
                altered[position] ^= 0x81
                for input in [Array(seed[..<position]), altered] { verdicts.insert(try target.run(input)) }
            }
        }
        #expect(verdicts.contains(false))
    }
}

extension Target: CustomTestStringConvertible {
    var testDescription: String { name }
}
