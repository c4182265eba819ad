import Testing

@testable import MortiseCore
@testable import MortiseCrypto
@testable import MortiseMembership

@Suite struct KeyHandoverTests {
    private let keys: [SigningKey]
    private let address: AuthorityAddress

    init() throws {
        keys = try (0..<4).map { _ in try SigningKey() }
        address = AuthorityAddress(
            url: "https://a.test", key: AuthorityKey(of: keys[0]), account: Name(normalizing: "a"))
    }

    private func handover(_ from: Int, _ to: Int) -> KeyHandover {
        KeyHandover(from: keys[from], to: AuthorityKey(of: keys[to]))
    }

    @Test func onlyThePinnedKeyHandsOverAndNeverBackwards() throws {
        #expect(address.following(handover(3, 1)) == nil)
        let moved = try #require(address.following(handover(0, 1)))
        #expect(moved.hasHad(address.key) && !address.hasHad(moved.key))
        #expect(moved.following(handover(0, 2)) == nil)
        #expect(moved.following(handover(1, 0)) == nil)
    }

    @Test func aHandoverWithAnyByteChangedIsRefused() throws {
        let bytes = ByteWriter.bytes(handover(0, 1).write)
        #expect(try ByteReader.decode(Secret(copying: bytes), KeyHandover.init(from:)) == handover(0, 1))
        for index in bytes.indices {
            var changed = bytes
            changed[index] ^= 1
            #expect((try? ByteReader.decode(Secret(copying: changed), KeyHandover.init(from:))) == nil)
        }
    }

    /// Otherwise whoever could rewrite a header would add the real key's handover to one of their own authority.
    @Test func aStoredChainMustLeadToThePinnedKey() throws {
        func reads(_ chain: [KeyHandover], pinning pinned: Int) -> Bool {
            var stored = address
            stored.key = AuthorityKey(of: keys[pinned])
            let bytes = ByteWriter.secret { $0.list(chain) { $1.write(to: &$0) } }
            return (try? ByteReader.decode(bytes) { try stored.readHandovers(from: &$0) }) != nil
        }
        #expect(reads([handover(0, 1), handover(1, 2)], pinning: 2))
        #expect(!reads([handover(0, 1)], pinning: 3))
        #expect(!reads([handover(0, 1), handover(2, 3)], pinning: 3))
    }
}
