import MortiseCore
import Testing

@testable import MortiseAgent

@Suite struct GitCredentialTests {
    private func parse(_ text: String) throws -> GitCredential { try #require(GitCredential(text.secret)) }

    @Test func knownAttributesAreReadAndOthersIgnored() throws {
        let credential = try parse(
            "protocol=https\nhost=Git.Example\npath=a.git\nusername=me\npassword=x=y\ncolour=red\noauth_refresh_token=r\n"
        )
        #expect(credential.service.text == "protocol=https\nhost=git.example\npath=a.git\n")
        #expect(credential.name == "git/git.example/a.git/me" && credential.password?.text == "x=y")
        #expect(credential.tokenDetails.mapValues(\.text) == ["oauth_refresh_token": "r"])
    }

    @Test(arguments: ["", "host=a\n", "protocol=https\n", "protocol=\nhost=a\n"])
    func aCredentialNeedsAProtocolAndAHost(text: String) { #expect(GitCredential(text.secret) == nil) }

    @Test func aControlCharacterAndItsEscapeNameDifferentServices() throws {
        let raw = try parse("protocol=https\nhost=a\npath=\u{1b}\n").service.text
        #expect(try raw != parse("protocol=https\nhost=a\npath=\\x1b\n").service.text && !raw.contains("\u{1b}"))
    }

    @Test(arguments: [("https", "a.example:8443", true), ("smtp", "a.example", false), ("https", "a@b.example", false)])
    func onlyAPlainWebHostHasAnOrigin(scheme: String, host: String, hasOrigin: Bool) throws {
        #expect(try (parse("protocol=\(scheme)\nhost=\(host)\n").origin != nil) == hasOrigin)
    }

    @Test func noValueCanAddALineToTheAnswer() {
        #expect(["a\nhost=b", "a\r", "a\0"].allSatisfy { !GitCredential.canCarry($0.secret) })
        let answer = GitCredential.answer(["password": "p".secret, "host": "b".secret, "username": "u".secret])
        #expect(answer.text == "username=u\npassword=p\n")
    }
}
