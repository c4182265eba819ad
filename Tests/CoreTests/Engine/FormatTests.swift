import Testing

@testable import MortiseCore
@testable import MortiseCrypto
@testable import MortiseEngine
@testable import MortisePolicy
@testable import MortiseStore

@Suite(.withEachDeviceKey) struct FormatTests {
    private let bench: Bench

    init() throws {
        bench = try Bench(.withPIN)
        try bench.add("key")
    }

    private var anchorOnDevice: [UInt8]? { get throws { try bench.device.real.open(bench.header.binding).anchor } }

    /// Rewrites the header's plaintext, as a later release might have stored it.
    private func rewriteHeader(_ change: (Secret) throws -> Secret) throws {
        let header = try bench.header
        let key = try HeaderKey(bench.device.real.open(header.binding).headerKey)
        let context = header.generation.headerContext(binding: header.binding, protection: header.protection)
        let plaintext = try #require(key.open(bench.read("header", of: "vault"), in: context))
        try bench.write(key.seal(change(plaintext), in: context), to: "header", of: "vault")
    }

    private func laterField(_ text: String, isCritical: Bool = false) -> Structure {
        var fields = Structure()
        fields.add("later", isCritical: isCritical) { $0.text(text) }
        return fields
    }

    /// The stored text lacks most keys, just as one from before those keys existed would.
    @Test func rule31_aPolicyThatLacksLaterKeysKeepsItsAnchorThroughAMiss() throws {
        try bench.storeInFormat1(policy: #"{"signIn":"password", \#(allowPIN), "kdf":{"passes":3}}"#)
        let anchor = try anchorOnDevice
        let length = try bench.read("header", of: "vault").count
        expectFailure(.wrongSecret) { try bench.unlock("pin", typing: "000000") }

        #expect(try bench.read("header", of: "vault").count == length)
        #expect(try bench.vault.status().reason == nil && bench.misses("pin") == 1)
        #expect(try anchorOnDevice == anchor && bench.header.format == .one)
    }

    @Test(arguments: [("password", password), ("pin", pin), ("key", nil), ("recovery", nil)])
    func rule31_anyFactorMigratesTheVaultAndLeavesTheOthersWorking(way: String, secret: String?) throws {
        try bench.storeInFormat1()
        let old = try bench.header
        bench.key[1] = way == "key" ? .working : .absent
        bench.expectOpens(with: way, typing: secret)

        bench.stop()
        let new = try bench.header
        #expect(new.format == .two && !new.isOlderCopy && new.previousAnchors == [old.anchor])
        #expect(new.enrollments == old.enrollments && new.policy == old.policy && new.generation == old.generation)
        bench.key[1] = .working
        bench.expectOpens(with: "key")
        try bench.deviceFolder.replace(with: [:])
        try bench.recover()
        bench.expectOpens(with: "key")
    }

    @Test func rule31_aLoginMigratesTheVaultAndKeepsItsTies() throws {
        let alice = Account(name: "alice", uid: 1000)
        _ = try bench.vault.ties.tieEnrollments(to: alice)
        try bench.storeInFormat1()
        for _ in 1...2 {
            _ = try bench.vault.logins.logIn(to: alice, ways: ["key"], asking: Person())
            bench.stop()
            #expect(try bench.header.format == .two)
        }
    }

    @Test func rule31_aMigrationThatTheAnchorCannotFollowIsNoOlderCopy() throws {
        try bench.storeInFormat1()
        bench.device.failing.value = [.setAnchor]
        try bench.unlock("key")
        bench.device.failing.value = []
        bench.stop()
        #expect(try bench.vault.status().reason == nil && bench.header.format == .two)
        #expect(try anchorOnDevice == bench.header.anchor)
    }

    @Test func rule20_aCopyFromBeforeTheMigrationIsAnOlderCopy() throws {
        try bench.storeInFormat1()
        let copy = try bench.folder.contents()
        try bench.open()
        try bench.remove("key")
        try bench.putBack(copy)
        expectFailure(.refused, "older copy") { try bench.unlock("key") }
        bench.expectOpens(with: "recovery")
        #expect(try bench.header.format == .two && !bench.header.isOlderCopy)
    }

    @Test func rule31_fieldsOfALaterReleaseAreKeptAndDisturbNoAnchor() throws {
        let unknown = UnknownFields(anchored: laterField("lasting"), unanchored: laterField("changing"))
        try bench.forgeHeader { header in
            header.unknown = unknown
            for index in header.enrollments.indices { header.enrollments[index].unknown = unknown }
        }
        let anchor = try anchorOnDevice
        expectFailure(.wrongSecret) { try bench.unlock("pin", typing: "000000") }
        bench.expectOpens(with: "key")
        #expect(try anchorOnDevice == anchor && !bench.header.isOlderCopy)

        try bench.rotate()
        bench.stop()
        var header = try bench.header
        #expect(header.unknown == unknown && header.enrollments.allSatisfy { $0.unknown == unknown })
        header.enrollments[0].unknown.unanchored = laterField("changed")
        #expect(try header.anchor == anchorOnDevice)
        header.enrollments[0].unknown.anchored = laterField("changed")
        #expect(try header.anchor != anchorOnDevice)
    }

    @Test(arguments: [true, false])
    func rule31_aLaterVersionOrACriticalFieldIsRefusedAndLeftAlone(isVersion: Bool) throws {
        if isVersion {
            try rewriteHeader { Secret(copying: [3] + $0.bytes.dropFirst()) }
        } else {
            try bench.forgeHeader { $0.enrollments[0].unknown.anchored = laterField("", isCritical: true) }
        }
        let stored = try bench.read("header", of: "vault")
        #expect(expectFailure(.unavailable, "newer Mortise") { try bench.open() }?.remedy == .upgrade)
        #expect(expectFailure(.unavailable, "newer Mortise") { try bench.recover() }?.remedy == .upgrade)
        #expect(try bench.read("header", of: "vault") == stored)
    }

    @Test func rule31_anIdentityIsAuthenticatedAsItWasStored() throws {
        let identity = ByteWriter.bytes { writer in
            writer.text("aaaaaa")
            writer.text("key")
            writer.list(["z", "a"]) { writer, key in
                writer.text(key)
                writer.text("options that this release would put in another order")
            }
            writer.bytes(.random(count: identifierBytes))
            writer.flag(false)
        }
        let enrollment = try ByteReader.decode(Secret(copying: identity), Enrollment.init(identityFrom:))
        #expect(enrollment.identity == identity)
    }

    @Test func renamingAFactorTakesAnUnlockedVaultAndChangesNothingElse() throws {
        bench.stop()
        expectFailure(.inputNeeded) { try bench.vault.renameFactor("key", to: "spare") }
        try bench.open()
        var expected = try bench.header.enrollments
        expected[expected.count - 1].label = "spare"
        expectFailure(.badInput, "label") { try bench.vault.renameFactor("key", to: "two\nlines") }
        #expect(try bench.vault.renameFactor("key", to: "spare").label == "spare")
        bench.expectOpens(with: "spare")
        #expect(try bench.header.enrollments == expected)
    }
}
