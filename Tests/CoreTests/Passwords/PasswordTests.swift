import Testing

@testable import MortiseCore
@testable import MortisePasswords
@testable import MortiseStore

@Suite struct PasswordTests {
    /// "1234567890" in base32, of which the keys in RFC 6238 are made.
    private static let ten = "GEZDGNBVGY3TQOJQ"

    @Test(arguments: [
        ("SHA1", String(repeating: ten, count: 2), ["94287082", "07081804", "65353130"]),
        ("SHA256", String(repeating: ten, count: 3) + "GEZA", ["46119246", "68084774", "77737706"]),
        ("SHA512", String(repeating: ten, count: 6) + "GEZDGNA", ["90693936", "25091201", "47863826"]),
    ])
    func codesAreThoseOfRFC6238(algorithm: String, key: String, codes: [String]) throws {
        let source = try OneTimeCode(Secret("otpauth://totp/a?secret=\(key)&digits=8&algorithm=\(algorithm)"))
        #expect(try [59, 1_111_111_109, 20_000_000_000].map { try source.code(at: .seconds($0)).text } == codes)
    }

    @Test(arguments: [
        ten + ten, " gezd gnbv gy3t qojq\u{a0}gezd-gnbv-gy3t-qojq==\r\n",
        "OTPAUTH://TOTP/A%20B:me@example.org?issuer=A&Secret=\(ten)%20\(ten)%3D&algorithm=sha-1&period=30\n",
    ])
    func aKeyIsReadAsPeoplePasteIt(text: String) throws {
        #expect(try OneTimeCode(Secret(text)).code(at: .seconds(59)).text == "287082")
    }

    @Test(
        arguments: ["", "\n", "A", ten + "1", "steam://" + ten, "otpauth://hotp/a?secret=" + ten, "otpauth://totp/a"]
            + ["digits=5", "digits=11", "period=0", "period=x", "algorithm=MD5", "encoder=steam"].map {
                "otpauth://totp/a?secret=\(ten)&\($0)"
            })
    func whatGivesNoCodeIsRefusedWithoutBeingRepeated(text: String) {
        #expect(expectFailure(.badInput) { try OneTimeCode(Secret(text)) }?.message.contains(Self.ten) == false)
    }

    @Test(arguments: [
        "Setup key \(ten)", "key gezd gnbv gy3t qojq", "code GEZD GNBV GY3T QOJQ", "\(ten) BACKUP",
        "correct horse battery staple",
    ])
    func aKeyWithWordsBesideItGivesNoCode(text: String) {
        expectFailure(.badInput, "words") { try OneTimeCode(Secret(text)) }
    }

    @Test(arguments: ["password", "previous-password-2", "username", "notes"])
    func aFieldForSomethingElseGivesACodeOnlyFromAnAddress(field: String) throws {
        expectFailure(.badInput, field) { try OneTimeCode(Secret(Self.ten), from: field) }
        let address = Secret("otpauth://totp/a?secret=\(Self.ten)\(Self.ten)")
        #expect(try OneTimeCode(address, from: field).code(at: .seconds(59)).text == "287082")
    }

    @Test(arguments: [("digits", "0123456789"), ("Hex", "0123456789abcdef"), ("ACGT", "ACGT"), ("ba1", "1ab")])
    func anAlphabetIsANameOrAListOfCharacters(alphabet: String, characters: String) throws {
        #expect(try PasswordRecipe(length: nil, alphabet: alphabet).alphabet == Array(characters.utf8))
    }

    @Test func everyCharacterIsAsLikelyAsAnother() throws {
        // With 95 characters, a random byte taken modulo the size would make some half as likely again as the rest.
        let recipe = try PasswordRecipe(length: "950", alphabet: " -~a-z")
        let counts = (0..<200).flatMap { _ in recipe.generate().bytes }.reduce(into: [:]) { $0[$1, default: 0] += 1 }
        // Seven standard deviations either way.
        #expect(counts.count == 95 && counts.values.allSatisfy((1690...2310).contains))
    }

    @Test func aPasswordHasEachClassOfItsAlphabet() throws {
        let recipe = try PasswordRecipe(length: "8", alphabet: "a-zA-Z0-")
        for password in (0..<50).map({ _ in recipe.generate().text }) {
            #expect(
                password.count == 8 && password.contains(where: \.isUppercase)
                    && password.contains(where: \.isLowercase))
            #expect(password.contains("0") && password.contains("-"))
        }
    }

    @Test(arguments: [
        ("3", "a-z"), ("1025", "a-z"), ("x", "a-z"), ("8", ""), ("8", "aa"), ("8", "z-a"), ("8", "aé"), ("8", "a\n"),
        ("8", "numbers"), ("8", "Symbols"),
    ])
    func aBadRecipeIsRefused(length: String, alphabet: String) {
        expectFailure(.badInput) { try PasswordRecipe(length: length, alphabet: alphabet) }
    }
}
