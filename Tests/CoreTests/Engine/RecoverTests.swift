import Testing

@testable import MortiseCore
@testable import MortiseEngine
@testable import MortisePolicy
@testable import MortiseStore

@Suite(.withEachDeviceKey) struct RecoverTests {
    private let bench: Bench

    init() throws {
        bench = try Bench(.withPIN)
        try bench.add("key")
    }

    /// Expects a vault with a new password and the old recovery key, and with one device key, which is new.
    private func expectRebound(
        from old: Header, keeping kept: [Kind] = ["key"], sourceLocation: SourceLocation = #_sourceLocation
    ) throws {
        #expect(try bench.state == .unlocked, sourceLocation: sourceLocation)
        bench.expectOpens(with: "recovery", sourceLocation: sourceLocation)
        let new = try bench.header
        #expect(new.enrollments.map(\.kind) == ["recovery"] + kept + ["password"], sourceLocation: sourceLocation)
        #expect(new.generation.keyID != old.generation.keyID && !new.isOlderCopy, sourceLocation: sourceLocation)
        let files = (bench.chip == nil ? ["anchor", "key"] : ["tpm"]).map { "\(new.binding.hex).\($0)" }
        #expect(new.binding != old.binding && bench.deviceFolder.names == files, sourceLocation: sourceLocation)
    }

    @Test func rule12_recoverKeepsADeviceKeyAndEnrolmentsThatWork() throws {
        let old = try bench.header
        try bench.charge("password", times: 8)
        #expect(try bench.recover().told == [])
        #expect(try bench.state == .unlocked && bench.header.binding == old.binding)
        #expect(try bench.keyID != old.generation.keyID)
        expectFailure(.wrongSecret) { try bench.unlock("password", typing: password) }
        bench.expectOpens(with: "password", typing: newPassword)
        bench.expectOpens(with: "pin", typing: pin)
        bench.expectOpens(with: "key")
    }

    @Test func rule12_recoverWithoutTheDeviceKeySaysWhatItDrops() throws {
        let old = try bench.header
        try bench.deviceFolder.replace(with: [:])
        #expect(try bench.recover().wasTold("dropped: pin"))
        try expectRebound(from: old)
        #expect(try bench.vault.policy() == old.policy)
        bench.expectOpens(with: "password", typing: newPassword)
    }

    @Test(arguments: ["header", "key_id", "vault_id", "binding", "device"])
    func rule12_recoverMendsADamagedHeader(column: String) throws {
        let old = try bench.header
        try bench.damage(column, of: "vault")
        #expect(try bench.state == .unavailable && bench.vault.status().remedy == .recover)
        #expect(try bench.recover().wasTold("dropped: pin"))
        try expectRebound(from: old)
    }

    @Test func rule12_recoverMendsADamagedDeviceKey() throws {
        let old = try bench.header
        try bench.deviceFolder.write([1, 2, 3], to: bench.keyFile)
        expectFailure(.damaged, "device key") { try bench.open() }
        try bench.recover()
        try expectRebound(from: old)
    }

    @Test func rule12_aDamagedRescueCopyIsMendedFromTheHeader() throws {
        let sound = try bench.read("rescue", of: "vault")
        try bench.write([1, 2, 3], to: "rescue", of: "vault")
        #expect(try bench.recover().told == [] && bench.kinds.count == 4)
        try bench.write(sound, to: "rescue", of: "vault")
        #expect(try bench.state == .locked)
        try bench.deviceFolder.replace(with: [:])
        try bench.recover()
        #expect(try bench.get("mail") == "hunter2")
    }

    @Test func rule12_withBothCopiesDamagedOnlyABackupHelps() throws {
        try bench.write([1, 2, 3], to: "rescue", of: "vault")
        try bench.damage("header", of: "vault")
        #expect(expectFailure(.damaged) { try bench.recover() }?.remedy == .restoreBackup)
    }

    @Test func rule12_withTheKeyringDamagedTooRecoverNeedsAPolicyAndKeepsTheRecords() throws {
        let old = try bench.header
        // The keyring is the last part of the rescue copy.
        try bench.damage("rescue", of: "vault")
        try bench.damage("header", of: "vault")
        #expect(expectFailure(.damaged, "policy") { try bench.recover() }?.remedy == .recoverWithPolicy)
        #expect(try bench.recover(policy: .cheap()).wasTold("dropped"))
        try expectRebound(from: old, keeping: [])
    }

    enum Forgery: CaseIterable { case keyring, policy, recipient, cost }

    @Test(arguments: Forgery.allCases)
    func rule12_recoverMendsAHeaderThatOnlyTheDeviceVouchesFor(forgery: Forgery) throws {
        let old = try bench.header
        try bench.forgeHeader { header in
            switch forgery {
            case .keyring: header.keyring = header.keyring.flipped()
            case .policy: header.policy.minPasswordLength = 1
            case .recipient: header.enrollments.append(Enrollment(id: "ffffff", kind: "key", label: "intruder"))
            case .cost: header.enrollments[0].kdfParameters?.passes = 1
            }
        }
        #expect(expectFailure(.damaged) { try bench.rotate() }?.remedy == .recover)
        #expect(try bench.recover(policy: forgery == .keyring ? old.policy : nil).wasTold("dropped"))
        try expectRebound(from: old, keeping: forgery == .keyring ? [] : ["key"])
        #expect(try bench.vault.policy() == old.policy)
    }

    @Test(arguments: [true, false])
    func rule12_aRecoveryThatFailsChangesNothing(hasDeviceKey: Bool) throws {
        let keys = try bench.deviceFolder.contents()
        if !hasDeviceKey { try bench.deviceFolder.replace(with: [:]) }
        let before = bench.deviceFolder.names
        let chooser = Person(newPassword)
        let foreign = Person(try Bench(.sso).recoveryKey)
        expectFailure(.wrongSecret) { try bench.vault.recover(keyFrom: foreign, asking: chooser) }
        expectFailure(.refused) { try bench.vault.recover(keyFrom: Person(bench.recoveryKey), asking: Person("short")) }
        #expect(try chooser.prompts == [] && bench.deviceFolder.names == before && bench.state != .unlocked)
        try bench.deviceFolder.replace(with: keys)
        bench.expectOpens(with: "key")
    }

    @Test(arguments: [true, false])
    func rule12_noPolicyGivenToRecoverTakesTheRecoveryKeyAway(hasDeviceKey: Bool) throws {
        if !hasDeviceKey { try bench.deviceFolder.replace(with: [:]) }
        expectFailure(.badInput, "recovery key") {
            try bench.recover(policy: .cheap(#""factorOptions": {"recovery": {"words": "24"}}"#))
        }
        try bench.recover()
        bench.expectOpens(with: "recovery")
    }

    @Test func rule12_recoverReplacesALostKeyOfTheMainWay() throws {
        try bench.setPolicy(.cheap(keyAndPassword))
        bench.key[1] = .absent
        try bench.recover()
        bench.expectOpens(with: "key+password", typing: newPassword)
    }

    @Test func rule12_withNoKeyToEnrolRecoverSaysSoOrTakesAnotherPolicy() throws {
        try bench.setPolicy(.cheap(keyAndPassword))
        bench.key[1] = .absent
        bench.key[2] = .absent
        #expect(try bench.recover().wasTold("still needs the old one"))
        try bench.recover(policy: .cheap())
        bench.expectOpens(with: "password", typing: newPassword)
    }

    @Test func rule30_strongFactorsOutliveTheDeviceKeyWithoutBeingAtHand() throws {
        let spare = try bench.add("key", label: "spare")
        try bench.open()
        try bench.vault.renameFactor("spare", to: "drawer")
        _ = try bench.vault.ties.tieEnrollments(to: Account(name: "alice", uid: 1000))
        let old = try bench.header
        try bench.deviceFolder.replace(with: [:])
        bench.key[1] = .absent
        bench.key[2] = .absent

        let person = try bench.recover()
        #expect(person.wasTold(#"key \#(spare.id) ("drawer")"#) && person.wasTold("--drop-factors"))
        try expectRebound(from: old, keeping: ["key", "key"])
        #expect(try bench.header.enrollments.allSatisfy { $0.tie == nil })
        #expect(bench.key.forgotten.value == [])
        bench.key[2] = .working
        bench.expectOpens(with: "drawer")
    }

    @Test func rule30_recoveringAnOlderCopyNamesTheFactorThatComesBack() throws {
        let id = try bench.enrollment("key").id
        bench.stop()
        let copy = try bench.folder.contents()
        try bench.open()
        try bench.remove("key")
        try bench.putBack(copy)
        let person = try bench.recover()
        #expect(person.wasTold("at hand: key \(id)") && person.wasTold("--drop-factors"))
    }

    @Test func rule30_aKeptFactorStillMakesUpTheMainWay() throws {
        try bench.setPolicy(.cheap(keyAndPassword))
        try bench.deviceFolder.replace(with: [:])
        bench.key[1] = .absent
        bench.key[2] = .absent
        #expect(try bench.recover().wasTold("still needs the old one"))
        expectFailure(.refused) { try bench.unlock("password", typing: newPassword) }
        bench.key[1] = .working
        bench.expectOpens(with: "key+password", typing: newPassword)
    }

    @Test func rule30_aFactorWhosePluginIsNotInstalledYetIsKept() throws {
        try bench.deviceFolder.replace(with: [:])
        bench.uninstalled = ["key"]
        bench.stop()
        try bench.recover()
        bench.uninstalled = []
        bench.expectOpens(with: "key")
    }

    @Test(arguments: [true, false])
    func rule30_droppingFactorsKeepsOnlyTheRecoveryKey(hasDeviceKey: Bool) throws {
        let old = try bench.header
        if !hasDeviceKey { try bench.deviceFolder.replace(with: [:]) }
        let person = Person(newPassword)
        try bench.vault.recover(droppingFactors: true, keyFrom: Person(bench.recoveryKey), asking: person)
        #expect(person.wasTold("dropped: pin"))
        try expectRebound(from: old, keeping: [])
        #expect(try bench.header.protection == old.protection)
        // Without the device key this may be a copy, whose original still needs what the factor keeps for it.
        #expect(bench.key.forgotten.value == (hasDeviceKey ? [1] : []))
    }

    @Test func rule30_aFactorThatWasInvalidatedWhileLockedDoesNotComeBack() throws {
        bench.key[1] = .failing(.invalidated)
        expectFailure(.unavailable) { try bench.unlock("key") }
        let old = try bench.header
        try bench.deviceFolder.replace(with: [:])
        try bench.recover()
        try expectRebound(from: old, keeping: [])
    }

    @Test func rule30_aFolderOfFormat1NamesTheFactorsThatCannotBeKept() throws {
        try bench.storeInFormat1()
        let old = try bench.header
        let id = try bench.enrollment("key").id
        try bench.deviceFolder.replace(with: [:])
        #expect(try bench.recover().wasTold("dropped: key \(id). Enrol them again"))
        try expectRebound(from: old, keeping: [])
    }

    @Test func rule12_theRescueForABackupHasNothingOfOtherFactors() throws {
        try bench.open()
        let keys = try bench.keys
        let id = Array(try bench.enrollment("key").id.utf8)
        let rescue = try RecoveryWrapper(RecoveryWrapper(bench.read("rescue", of: "vault")).forBackup.encoded)
        let keyring = try #require(keys.account.open(rescue.payload, in: keys.generation.context(.keyring)))
        #expect(rescue.otherFactors == nil && !keyring.bytes.contains(id))
    }

    @Test(arguments: [true, false])
    func rule29_aPolicyFileGivenToRecoverChangesOnlyItsOwnKeys(hasDeviceKey: Bool) throws {
        let old = try bench.header
        if !hasDeviceKey { try bench.deviceFolder.replace(with: [:]) }
        _ = try bench.vault.recovery.recover(
            policy: PolicyChange(file: Array(#"{"pinTries": 4}"#.utf8)), on: old.protection, insisting: false,
            keyFrom: Person(bench.recoveryKey), asking: Person(newPassword))
        #expect(try bench.vault.policy().changes(since: old.policy) == ["pinTries: 10 -> 4"])
    }
}
