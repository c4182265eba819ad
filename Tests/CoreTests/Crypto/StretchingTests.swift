import Testing

@testable import MortiseCore
@testable import MortiseCrypto
@testable import MortiseEngine
@testable import MortisePolicy
@testable import MortiseStore

@Suite struct StretchingTests {
    /// Calibrates on a machine where 64 MiB and 3 passes take `milliseconds`.
    private func calibrated(floorTaking milliseconds: Double) -> KDFParameters {
        KDFParameters.calibrated { .milliseconds(milliseconds * Double($0.memoryMiB * $0.passes) / 192) }
    }

    @Test(arguments: [10.0, 40, 100, 125, 200, 450])
    func rule5_calibrationAimsAtHalfASecond(floorTime: Double) {
        let cost = calibrated(floorTaking: floorTime)
        #expect(400...600 ~= floorTime * Double(cost.memoryMiB * cost.passes) / 192)
        #expect(cost.passes == 3 || cost.memoryMiB == 256)
    }

    @Test func rule5_calibrationNeverGoesBelowTheFloor() {
        #expect(calibrated(floorTaking: 60_000) == KDFParameters(memoryMiB: 64, passes: 3))
    }

    @Test func rule5_calibrationIsBoundedWhenTheClockStandsStill() {
        #expect(calibrated(floorTaking: 0) == KDFParameters(memoryMiB: 256, passes: 64))
    }

    @Test func rule5_eachEnrolmentHasItsOwnSaltAndStoredCost() throws {
        let bench = try Bench(.withPIN)
        let before = try bench.enrollment("password")
        try bench.add("password", typing: password)
        let all = [before, try bench.enrollment("password"), try bench.enrollment("pin")]
        #expect(Set(all.map(\.salt)).count == 3)
        #expect(all.allSatisfy { $0.salt.count == 16 && $0.kdfParameters == KDFParameters(memoryMiB: 64, passes: 3) })
    }

    @Test(arguments: [(63, 3), (64, 2), (4097, 3), (64, 65)])
    func rule5_aStoredCostOutOfBoundsIsNeverRun(memoryMiB: Int, passes: Int) throws {
        let cost = KDFParameters(memoryMiB: memoryMiB, passes: passes)
        expectFailure(.damaged) { try cost.stretch(Secret(password), salt: .random(count: 16)) }

        let bench = try Bench()
        let person = Person(password)
        let id = try bench.enrollment("password").id
        try bench.forgeHeader { $0.update(id) { $0.kdfParameters = cost } }
        expectFailure(.damaged) { try bench.vault.unlock(asking: person) }
        #expect(person.prompts == [])
    }

    @Test func rule5_theCostIsRaisedAfterASuccessfulUnlockAndNeverLowered() throws {
        let bench = try Bench()
        let raised = KDFParameters(memoryMiB: 64, passes: 4)
        try bench.setPolicy(Policy(json: #"{"kdf": {"passes": 4}}"#.utf8))
        expectFailure(.wrongSecret) { try bench.unlock("password", typing: "wrong") }
        #expect(try bench.enrollment("password").kdfParameters == .floor)

        let keyID = try bench.keyID
        bench.expectOpens(with: "password", typing: password)
        #expect(try bench.enrollment("password").kdfParameters == raised)
        #expect(try bench.keyID != keyID, "An old copy of the cheaper wrapper must be worthless")

        try bench.setPolicy(.cheap())
        bench.expectOpens(with: "password", typing: password)
        #expect(try bench.enrollment("password").kdfParameters == raised)
    }

    /// The digest is that of the reference implementation of Argon2.
    @Test func rule5_stretchingIsArgon2id() throws {
        let stretched = try KDFParameters.floor.stretch(Secret("password"), salt: Array("0123456789abcdef".utf8))
        #expect(stretched.bytes.hex == "daf16780dcb73e862146297fa17b81b86b480f33c0b67daef0f2c7c809c5797b")
    }

    @Test func rule5_derivationsAreSeparatedByLabelAndByInput() {
        let purposes: [Purpose] = [.headerKey, .deviceBinding, .wrappingSeed, .nameTag, .nameKey, .anchor, .boot]
        let digests =
            purposes.map { $0.digest(Secret("ab"), Secret("c")) }
            + [Purpose.anchor.digest(Secret("a"), Secret("bc")), Purpose.anchor.digest(Secret("abc"))]
        #expect(Set(digests).count == digests.count)
    }
}
