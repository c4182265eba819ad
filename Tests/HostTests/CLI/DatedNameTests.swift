import Testing

@testable import MortiseCLI

@Suite struct DatedNameTests {
    private let time = Duration.seconds(1_000_000_000)
    private let first = "mortise-2001-09-09T014640Z.backup"

    @Test func aNameHasItsTimeWithoutColons() { #expect(DatedName(at: time, among: ["notes.txt"]).text == first) }

    @Test func aNameWithinTheSameSecondFollowsEveryOtherOnePartialOrNot() {
        #expect(DatedName(at: time, among: [first]).text == "mortise-2001-09-09T014640Z_2.backup")
        let partial = "mortise-2001-09-09T014640Z_9.backup.partial"
        #expect(DatedName(at: time, among: [first, partial]).text == "mortise-2001-09-09T014640Z_10.backup")
    }

    @Test func namesSortByTimeAndThenByNumber() {
        let names = ["014640Z", "014640Z_2", "014640Z_10", "014641Z"].map { "mortise-2001-09-09T\($0).backup" }
        #expect(names.reversed().compactMap(DatedName.init(fileName:)).sorted().map(\.text) == names)
    }

    @Test(arguments: [
        "", "mortise-.backup", "mortise-old.backup", "private-2001-09-09T014640Z.backup",
        "mortise-2001-09-09T014640Z_1.backup", "mortise-2001-09-09T014640Z_02.backup",
        "mortise-2001-09-09T014640Z.backup.partial", "mortise-2001-09-09T014640Z_99999999999999999999.backup",
    ])
    func noOtherFileIsTakenForADatedBackup(name: String) { #expect(DatedName(fileName: name) == nil) }
}
