import Testing

@testable import MortiseCore
@testable import MortiseCrypto
@testable import MortiseEngine
@testable import MortisePolicy
@testable import MortiseStore

/// What the files yield to arithmetic, whatever the code would allow.
@Suite struct WrappingTests {
    @Test func rule1_aNewPasswordEncryptsNoFieldAnew() throws {
        let bench = try Bench()
        let before = try bench.read("value", of: "fields")
        try bench.vault.changeBaseline(proof: bench.proof, asking: Person(newPassword))
        #expect(try bench.read("value", of: "fields") == before)
        bench.expectOpens(with: "password", typing: newPassword)
    }

    @Test func rule1_twoVaultsWithOnePasswordShareNoKey() throws {
        let one = try Bench()
        let other = try Bench(.empty)
        try other.provision(.cheap())
        try one.open()
        #expect(try Loot(other).values(openedBy: other.keys.account.secret) == ["hunter2"])
        #expect(try Loot(other).values(openedBy: one.keys.account.secret) == [])
    }

    @Test func rule1_aRecordKeyIsRandomAndNewAtEveryWrite() throws {
        let bench = try Bench()
        let start = try bench.folder.contents()
        var recordKeys: Set<[UInt8]> = []
        // The same writes from the same files: a key that was derived from anything in them would come again.
        for _ in 1...2 {
            try bench.putBack(start)
            try bench.open()
            for _ in 1...2 {
                let old = try Loot(bench).heads(openedBy: bench.keys.account.secret)
                try bench.put("mail", "hunter2")
                #expect(try Loot(bench).values(openedBy: old) == [])
                recordKeys.formUnion(try Loot(bench).heads(openedBy: bench.keys.account.secret).map(\.key.secret.bytes))
            }
        }
        #expect(recordKeys.count == 4)
    }

    @Test func rule4_aWayOfTwoNeedsBothByArithmetic() throws {
        let bench = try Bench(.empty)
        try bench.provision(.cheap(allowPIN, #""unlockWith": ["key+password", "pin+password"]"#))
        try bench.add("pin", typing: pin)
        let loot = try Loot(bench)

        let ofPassword = try loot.shares(openedBy: loot.keyPair(of: "password", from: Secret(password)))
        let ofKey = try loot.shares(openedBy: loot.keyPair(of: "key", from: bench.key.secret(1)))
        #expect((ofPassword.count, ofKey.count) == (2, 1))
        for candidate in combinations(of: ofPassword) + ofKey {
            #expect(try !loot.opensKeyring(with: candidate))
            #expect(try loot.values(openedBy: candidate) == [])
        }

        let right = try combinations(of: ofPassword + ofKey).filter(loot.opensKeyring)
        #expect(try right.map(loot.values(openedBy:)) == [["hunter2"]])
    }

    @Test func rule4_aPolicyThatCombinesThePasswordLeavesItsOldWrapperWorthless() throws {
        let bench = try Bench()
        try bench.add("key")
        let old = try Loot(bench)
        let pair = try old.keyPair(of: "password", from: Secret(password))
        try bench.setPolicy(.cheap(keyAndPassword))
        let new = try Loot(bench)

        #expect(try old.shares(openedBy: pair).map(old.opensKeyring) == [true])
        let candidates = try combinations(of: old.shares(openedBy: pair) + new.shares(openedBy: pair))
        #expect(try candidates.map(new.opensKeyring) == [false, false, false])
        expectFailure(.refused, "does not list") { try bench.unlock("password", typing: password) }
        bench.expectOpens(with: "password+key", typing: password)
    }

    @Test func rule4_everyChangeSplitsAnew() throws {
        let bench = try Bench()
        try bench.add("key")
        try bench.setPolicy(.cheap(keyAndPassword))
        let old = try Loot(bench)
        try bench.add("key")
        let new = try Loot(bench)
        let pair = try old.keyPair(of: "key", from: bench.key.secret(1))
        #expect(old.header.generation == new.header.generation)
        #expect(try Set((old.shares(openedBy: pair) + new.shares(openedBy: pair)).map(\.bytes)).count == 2)
    }

    @Test func rule4_aFactorThatReportsSuccessWithAnotherSecretOpensNothing() throws {
        let bench = try Bench()
        try bench.add("key")
        bench.key[1] = .unstable
        expectFailure(.wrongSecret) { try bench.unlock("key") }
        #expect(try bench.state == .locked)
    }

    @Test func rule4_nothingCheaperThanTheWrapperIsStored() throws {
        let bench = try Bench()
        try bench.open()
        let loot = try Loot(bench)
        let enrollment = try loot.enrollment("password")
        let stretched = try KDFParameters.floor.stretch(Secret(password), salt: enrollment.salt)
        let pair = try enrollment.keyPair(fromStretched: stretched, on: bench.device, binding: loot.header.binding)
        #expect(try loot.shares(openedBy: pair).count == 1)
        #expect(enrollment.state + enrollment.deviceState == [])

        let key = try HeaderKey(bench.device.open(loot.header.binding).headerKey)
        let context = loot.header.generation.headerContext(binding: loot.header.binding, protection: .software)
        let header = try #require(key.open(loot.header.sealed(under: key), in: context)).bytes
        #expect(header.holds(enrollment.salt))
        for giveaway in [Array(password.utf8), stretched.bytes, pair.publicKey, try bench.keys.account.secret.bytes] {
            #expect(try !header.holds(giveaway) && !bench.folder.holds(giveaway))
        }
    }

    @Test func rule3_aGuessableSecretIsWorthlessWithoutTheDeviceKey() throws {
        let bench = try Bench()
        let loot = try Loot(bench)
        let other = SoftwareDeviceKey(folder: bench.root["other"].path)
        try other.create(loot.header.binding)
        let enrollment = try loot.enrollment("password")
        let stretched = try KDFParameters.floor.stretch(Secret(password), salt: enrollment.salt)
        let opened = try [bench.device.real, other].map {
            try loot.shares(
                openedBy: enrollment.keyPair(fromStretched: stretched, on: $0, binding: loot.header.binding))
        }
        #expect(opened.map(\.count) == [1, 0])
    }

    @Test func rule11_aSpareInADrawerOutlivesTheRemovalOfTheOther() throws {
        let bench = try Bench()
        try bench.add("key", label: "daily")
        try bench.add("key", label: "spare")
        bench.key[2] = .absent
        bench.key.derived.value = []
        try bench.remove("daily")
        #expect(bench.key.derived.value == [])

        bench.key[1] = .absent
        bench.key[2] = .working
        bench.expectOpens(with: "key")
    }

    @Test func rule11_aRemovedFactorAndAnOldCopyOpenNothingWrittenSince() throws {
        let bench = try Bench()
        try bench.add("key", label: "daily")
        try bench.add("key", label: "spare")
        let old = try Loot(bench)
        let pair = try old.keyPair(of: "daily", from: bench.key.secret(1))
        let oldKey = try #require(old.shares(openedBy: pair).first)
        #expect(try old.values(openedBy: oldKey) == ["hunter2"])

        try bench.remove("daily")
        try bench.open()
        try bench.put("mail", "changed")
        try bench.put("bank", "new")
        let new = try Loot(bench)
        #expect(try new.shares(openedBy: pair).isEmpty)
        #expect(try !new.opensKeyring(with: oldKey))
        #expect(try new.values(openedBy: oldKey) == [])
        #expect(try new.values(openedBy: old.heads(openedBy: oldKey)) == [])
        #expect(try new.values(openedBy: bench.keys.account.secret) == ["changed", "new"])
    }

    @Test func rule2_aForgedHeaderCannotSlipInARecipient() throws {
        let bench = try Bench()
        let intruder = Enrollment(id: "ffffff", kind: "key", label: "intruder", state: [9])
        try bench.forgeHeader { $0.enrollments.append(intruder) }
        expectFailure(.damaged, "keyring") { try bench.rotate() }
        expectFailure(.damaged, "keyring") { try bench.add("key") }
        #expect(try Loot(bench).enrollment("intruder").wrapper == [])
    }

    @Test func rule2_aForgedHeaderCannotRedirectAnEnrolment() throws {
        let bench = try Bench()
        let id = try bench.add("key").id
        try bench.forgeHeader { $0.update(id) { $0.state = [9] } }
        try bench.rotate()
        let loot = try Loot(bench)
        #expect(try loot.shares(openedBy: loot.keyPair(of: id, from: bench.key.secret(9))).isEmpty)
        #expect(try loot.shares(openedBy: loot.keyPair(of: id, from: bench.key.secret(1))).count == 1)
    }

    @Test func rule2_aForgedHeaderCannotSlipInAPolicy() throws {
        let bench = try Bench()
        try bench.add("key")
        try bench.setPolicy(.cheap(keyAndPassword))
        try bench.forgeHeader { $0.policy.unlockWith = [.anyKind] }
        expectFailure(.damaged, "keyring") { try bench.rotate() }
        expectFailure(.damaged, "keyring") { try bench.open() }
        expectFailure(.failed) { try bench.unlock("key") }

        let loot = try Loot(bench)
        let shares = try loot.shares(openedBy: loot.keyPair(of: "key", from: bench.key.secret(1)))
        #expect(try shares.map(loot.opensKeyring) == [false])
    }

    @Test(arguments: 1...4)
    func sharesMakeUpTheKeyOnlyAllTogether(count: Int) {
        let key = Secret.random()
        let sums = combinations(of: Shares.split(key, into: count)).map(\.bytes)
        #expect(sums.count == (1 << count) - 1)
        #expect(sums.firstIndex(of: key.bytes) == sums.count - 1)
    }
}
