import Testing

@testable import MortiseCore
@testable import MortiseCrypto
@testable import MortiseEngine
@testable import MortisePolicy
@testable import MortiseStore

@Suite struct PolicyTests {
    private let everyKey = """
        {"signIn": "sso", "unlockWith": ["fido2 + passcode", "*"], "factorOptions": {"fido2": {"uv": "required"}},
         "idleLock": "15m", "pinTries": 3, "allowSoftwarePIN": true, "requireHardwareKey": true,
         "minPasswordLength": 12, "minPasscodeLength": 14, "kdf": {"memoryMiB": 128, "passes": 5},
         "keepVersions": 2, "keepDeleted": "12h"}
        """

    private func parse(_ text: String) throws -> Policy { try Policy(json: text.utf8) }

    @Test func theDefaultsAreTheDocumentedOnes() throws {
        let documented = """
            {"signIn": "password", "unlockWith": ["*"], "factorOptions": {}, "idleLock": "never", "pinTries": 10,
             "allowSoftwarePIN": false, "requireHardwareKey": false, "minPasswordLength": 8, "minPasscodeLength": 10,
             "kdf": "calibrated", "keepVersions": 20, "keepDeleted": "90d", "recoverWith": []}
            """
        #expect(try parse("{}") == Policy())
        #expect(Policy().json.filter { !$0.isWhitespace } == documented.filter { !$0.isWhitespace })
        #expect(try parse(documented).json == Policy().json)
    }

    @Test func everyKeyIsRead() throws {
        let policy = try parse(everyKey)
        #expect(policy.baseline == "passcode")
        #expect(policy.unlockWith == [WayEntry(ways: [Way(["fido2", "passcode"])]), .anyKind])
        #expect(policy.factorOptions == ["fido2": ["uv": "required"]])
        #expect(policy.idleLock == .seconds(900))
        #expect([policy.pinTries, policy.minPasswordLength, policy.minPasscodeLength] == [3, 12, 14])
        #expect(policy.allowSoftwarePIN && policy.requireHardwareKey)
        #expect(policy.kdfParameters == KDFParameters(memoryMiB: 128, passes: 5))
        #expect([policy.keepVersions, policy.keepDocumentVersions, policy.keepDeletedSeconds] == [2, 2, 43200])
        #expect(try parse(policy.json) == policy)
    }

    @Test func rule29_aKeyThatIsLeftOutKeepsItsValue() throws {
        let policy = try parse(everyKey)
        #expect(try policy.updated(by: "{}".utf8) == policy)
        let updated = try policy.updated(by: #"{"keepVersions": 5, "kdf": {"passes": 6}}"#.utf8)
        #expect(
            updated.changes(since: policy) == [
                #"kdf: {"memoryMiB": 128, "passes": 5} -> {"memoryMiB": 128, "passes": 6}"#, "keepVersions: 2 -> 5",
            ])
    }

    @Test func rule29_nullGivesAKeyItsDefault() throws {
        let managed = try Policy(managedJSON: everyKey.utf8)
            .updated(by: #"{"maxOfflineAge": "1d", "signInEvery": "2d", "baselineTries": 3}"#.utf8)
        let nulls = JSON.object(managed.members.map { ($0.0, .null) }).text
        #expect(try managed.updated(by: nulls.utf8) == Policy(managedJSON: "{}".utf8))
        expectFailure(.badInput, "unknown key") { try managed.updated(by: #"{"pintries": null}"#.utf8) }
        expectFailure(.badInput, "managed") { try Policy().updated(by: #"{"maxOfflineAge": null}"#.utf8) }
    }

    @Test func aDeviceOfFormat1IsGivenOnlyTheKeysThatItKnows() throws {
        let policy = try parse(everyKey)
        let known = try parse(policy.json(knownTo: 1))
        #expect(!policy.json(knownTo: 1).contains("keep"))
        #expect(policy.changes(since: known) == ["keepVersions: 20 -> 2", #"keepDeleted: "90d" -> "12h""#])
        #expect(try parse(policy.json(knownTo: 2)) == policy)
        #expect(try parse(Policy().json(knownTo: 1)).statedSignIn == nil)
    }

    @Test(arguments: [
        ("keepVersions", 0...1000), ("pinTries", 1...10), ("minPasswordLength", 1...256),
        ("minPasscodeLength", 6...256),
        ("kdf.memoryMiB", 64...4096), ("kdf.passes", 3...64),
    ])
    func everyNumberHasItsBounds(path: String, bounds: ClosedRange<Int>) throws {
        func policy(_ value: Any) throws -> Policy {
            try parse(path.split(separator: ".").reversed().reduce("\(value)") { #"{"\#($1)": \#($0)}"# })
        }
        for value in [bounds.lowerBound, bounds.upperBound] {
            #expect(try policy(value).json.contains(#"\#(path.split(separator: ".").suffix(1).joined())": \#(value)"#))
        }
        let bad: [Any] = [bounds.lowerBound - 1, bounds.upperBound + 1, "7.5", "1e99", "\"7\"", "true", "null", "[7]"]
        for value in bad { expectFailure(.badInput, path) { try policy(value) } }
    }

    @Test(arguments: [("1s", 1), ("90s", 90), ("15m", 900), ("12h", 43200), ("14d", 1_209_600), ("3650d", 315_360_000)])
    func aDurationHasAUnit(text: String, seconds: Int) throws {
        let policy = try parse(#"{"idleLock": "\#(text)"}"#)
        #expect(policy.idleLockSeconds == seconds && policy.json.contains(text))
    }

    @Test(arguments: [
        ("signIn", [#""SSO""#, "1", "null"]),
        (
            "idleLock",
            [#""0s""#, #""-1m""#, #""90""#, "90", #""""#, #""1.5h""#, #""3651d""#, #""9223372036854775807d""#]
        ),
        ("allowSoftwarePIN", [#""true""#, "1", "null"]),
        ("requireHardwareKey", [#""false""#, "0"]),
        ("kdf", [#""fast""#, "3", "[]"]),
        ("factorOptions", ["[]", #"{"Key": {}}"#, #"{"key": "uv"}"#, #"{"key": {"uv": true}}"#]),
        ("unlockWith", ["[]", #""*""#, "[1]", #"[""]"#, #"["a+"]"#, #"["pin+pin"]"#, #"["*+a"]"#, #"["a+b+c+d+e"]"#]),
    ])
    func aBadValueNamesItsKey(key: String, values: [String]) {
        for value in values { expectFailure(.badInput, key) { try parse(#"{"\#(key)": \#(value)}"#) } }
    }

    @Test func thereAreAtMost64WaysOfFourKinds() throws {
        func policy(ways: Int) throws -> Policy {
            try parse(#"{"unlockWith": \#((1...ways).map { "a+b+c+d\($0)" })}"#)
        }
        #expect(try policy(ways: 64).unlockWith.count == 64)
        expectFailure(.badInput, "unlockWith") { try policy(ways: 65) }
    }

    @Test func anUnknownKeyIsNamed() {
        expectFailure(.badInput, #"unknown key, "pintries""#) { try parse(#"{"pintries": 3}"#) }
        expectFailure(.badInput, #"unknown key, "kdf.lanes""#) { try parse(#"{"kdf": {"lanes": 4}}"#) }
    }

    @Test(arguments: ["maxOfflineAge", "signInEvery", "baselineTries"])
    func rule20_aPersonalPolicyHasNoWindow(key: String) {
        expectFailure(.badInput, #""\#(key)" is for managed"#) { try parse(#"{"\#(key)": "14d"}"#) }
    }

    @Test func aFileReadsTheSameHoweverAnEditorSavedIt() throws {
        let text = everyKey.replacing("\n", with: "\r\n") + "\r\n"
        let marked = "\u{feff}" + text
        let files = [
            Array(text.utf8), Array(marked.utf8), marked.utf16.flatMap { [UInt8($0 & 0xff), UInt8($0 >> 8)] },
            marked.utf16.flatMap { [UInt8($0 >> 8), UInt8($0 & 0xff)] },
        ]
        for file in files { #expect(try Policy(json: file) == parse(everyKey)) }
    }

    @Test func whatIsNoPolicyIsBadInput() {
        let deep = String(repeating: "[", count: 5000)
        let large = "{}" + String(repeating: " ", count: 64 << 10)
        for text in ["", " ", "\u{feff}", "[]", "null", "{", "{} {}", "pinTries = 3", deep, large] {
            expectFailure(.badInput, "The policy") { try parse(text) }
        }
        expectFailure(.badInput, "UTF-8") { try Policy(json: [0x7b, 0xe9, 0x7d]) }
    }

    @Test func anyTextInAnOptionSurvivesTheRoundTrip() throws {
        let policy = try parse(#"{"signIn": "sso", "factorOptions": {"a": {"\"\\": "\\u0000\u0001\n\u007f\u2028é😀"}}}"#)
        #expect(policy.factorOptions == ["a": ["\"\\": "\\u0000\u{1}\n\u{7f}\u{2028}é😀"]])
        #expect(try parse(policy.json) == policy)
    }

    @Test func aNULOrARepeatedKeyIsRefusedRatherThanPassedOver() {
        expectFailure(.badInput, "NUL") { try parse(#"{"signIn": "sso\u0000 or not"}"#) }
        expectFailure(.badInput, "\"pinTries\" is given twice") { try parse(#"{"pinTries": 3, "pinTries": 10}"#) }
    }

    /// A vault stores its policy with every key written out, and must be able to read that again.
    @Test func aPolicyThatWouldOutgrowTheLimitOnceStoredIsRefused() throws {
        func policy(bytes: Int) throws -> Policy {
            try parse(#"{"factorOptions":{"a":{"b":"\#(String(repeating: "x", count: bytes - 32))"}}}"#)
        }
        expectFailure(.badInput, "64 KiB") { try policy(bytes: 64 << 10) }
        let bench = try Bench()
        try bench.setPolicy(policy(bytes: 63 << 10))
        bench.expectOpens(with: "recovery")
    }

    @Test func aMutatedFileIsRefusedOrSurvivesTheRoundTrip() throws {
        var random = SeededRandom(seed: 3)
        var accepted = 0
        for _ in 1...1000 {
            var file = Array(everyKey.utf8)
            let index = random.number(below: file.count)
            file[index] = random.number(below: 4) == 0 ? random.bytes(1)[0] : file[random.number(below: file.count)]
            guard let policy = try? Policy(json: file) else {
                expectFailure(.badInput) { try Policy(json: file) }
                continue
            }
            accepted += 1
            #expect(try parse(policy.json) == policy)
        }
        #expect(accepted > 20)
    }
}
