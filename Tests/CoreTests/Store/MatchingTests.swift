import Testing

@testable import MortiseCore
@testable import MortiseStore

@Suite struct MatchingTests {
    private func closeness(_ saved: String, _ page: String) -> Closeness? {
        Origin(page: Secret(page)).flatMap { Origin(saved: Secret(saved))?.closeness(to: $0) }
    }

    @Test(arguments: [
        ("https://example.org/a", "https://example.org/b?c#d"), ("example.org", "https://example.org:443"),
        ("//example.org", "https://example.org:/"), ("example.org:8443/login", "https://example.org:8443"),
        (" HTTPS://EXAMPLE.Org.\r\n", "https://example.org"), ("example.org", "hTTps://example.ORG./"),
        ("https://bücher.example", "https://xn--bcher-kva.example"),
        ("XN--BCHER-KVA.example", "https://BÜCHER.example"),
        ("bu\u{308}cher.example", "https://bücher\u{3002}example"), ("faß.de", "https://xn--fa-hia.de"),
        ("https://me:p@ss@example.org", "https://evil.test@example.org"),
        ("http://192.168.1.1", "http://192.168.1.1.:80"), ("[2001:DB8:0::1]:8443", "https://[2001:db8::1]:8443/"),
        ("github.io", "https://github.io"), ("http://localhost:3000", "http://localhost:3000"),
        ("example.org", "https://example.org/?next=https://evil.test\\@"),
        ("a_b.example.org", "https://a_b.example.org"),
    ])
    func rule25_theSameOriginIsKnownHoweverItIsWritten(saved: String, page: String) {
        #expect(closeness(saved, page) == .sameOrigin)
    }

    @Test(arguments: [
        ("example.org", "https://example.org:8443"), ("http://example.org", "https://example.org"),
        ("localhost:3000", "https://localhost:4000"), ("http://[::1]:1", "http://[::1]"),
    ])
    func anotherPortOrASaferSchemeIsTheSameHost(saved: String, page: String) {
        #expect(closeness(saved, page) == .sameHost)
    }

    @Test(arguments: [
        ("example.org", "https://login.example.org"), ("a.b.example.org", "https://example.org"),
        ("www.shop.co.uk", "https://pay.shop.co.uk"), ("victim.github.io", "https://www.victim.github.io"),
        ("www.食狮.公司.cn", "https://xn--85x722f.xn--55qx5d.cn"), ("www.ck", "https://a.www.ck"),
    ])
    func rule25_sitesMatchByRegistrableDomain(saved: String, page: String) {
        #expect(closeness(saved, page) == .sameSite)
    }

    @Test(arguments: [
        ("victim.github.io", "https://attacker.github.io"), ("victim.github.io", "https://github.io"),
        ("github.io", "https://attacker.github.io"), ("a.co.uk", "https://b.co.uk"), ("org", "https://example.org"),
        ("a.b.ck", "https://c.b.ck"), ("a.公司.cn", "https://b.公司.cn"), ("localhost", "https://a.localhost"),
        ("a.s3.amazonaws.com", "https://b.s3.amazonaws.com"), ("a.github.io.", "https://b.GITHUB.io."),
        ("faß.de", "https://fass.de"), ("apple.com", "https://\u{430}pple.com"),
        ("10.0.0.1", "https://11.0.0.1"), ("10.0.0.1", "https://a.10.0.0.1"), ("10.0.0.1", "https://010.0.0.1"),
        ("10.0.0.1", "https://[::ffff:10.0.0.1]"), ("[::1]", "https://[::2]"), ("1.1", "https://1.1"),
        ("https://example.org", "http://example.org"), ("example.org", "http://example.org:443"),
        ("ftp://example.org", "https://example.org"), ("ftp://example.org", "https://ftp"),
        ("me@example.org", "https://example.org"), ("example.org:22", "https://example.org"),
        ("mailto:me@example.org", "https://example.org"), ("android://a@org.example/", "https://org.example"),
        ("", "https://"),
    ])
    func rule25_anotherOwnersPageOrAPlainOneIsOfferedNothing(saved: String, page: String) {
        #expect(closeness(saved, page) == nil)
    }

    @Test(arguments: [
        "https://example.org@evil.test", "https://example.org:443@evil.test", "https://example.org.evil.test",
        "https://notexample.org", "https://evil.test/example.org", "https://evil.test?@example.org",
        "https://evil.test#@example.org", "https://evil.test\\@example.org", "https://evil.test\\.example.org",
        "https://example.org\\@evil.test", "https://example.org%2f@evil.test", "https://evil.test%2f.example.org",
        "https://evil.test%00.example.org", "https://evil.test\0.example.org", "https://evil.test\n.example.org",
        "https://evil.test\u{ff0f}.example.org", "https://evil.test\u{ff20}example.org",
        "https://evil.test .example.org",
        "https://.example.org", "https://example.org..", "https://example.org:99999", "https://example.org:+1",
        "https://evil.test:80:example.org", "https:example.org", "example.org", "ftp://example.org",
        "javascript://example.org/%0a", "blob:https://example.org/a", "file://example.org/",
    ])
    func rule25_noTrickPassesForTheSite(page: String) { #expect(closeness("example.org", page) == nil) }

    @Test func noAddressTraps() {
        var random = SeededRandom(seed: 25)
        let parts = [
            "https://", "a", ".", ":", "@", "[", "]", "/", "1", "ü", "\\", "%", "\0", " ", "xn--", "::1", "org",
        ]
        for _ in 0..<5000 {
            let text = (0..<random.number(below: 8)).map { _ in parts[random.number(below: parts.count)] }.joined()
            guard let origin = Origin(saved: Secret(text)) else { continue }
            #expect(origin.possibleSites.contains(origin.site()), "\(text)")
        }
    }
}
