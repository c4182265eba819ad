import MortiseFactors
import Testing

@testable import MortiseCore
@testable import MortiseEngine
@testable import MortisePolicy
@testable import MortiseStore

@Suite(.withEachDeviceKey) struct ProvisioningTests {
    private func expectNothingCreated(_ bench: Bench, sourceLocation: SourceLocation = #_sourceLocation) throws {
        #expect(try bench.traces == [], sourceLocation: sourceLocation)
        #expect(try bench.state == .unenrolled, sourceLocation: sourceLocation)
    }

    @Test func rule10_theSignInMethodFixesTheBaseline() throws {
        #expect(try Bench().kinds == ["password", "recovery"])
        let sso = try Bench(.sso)
        #expect(try sso.kinds == ["passcode", "recovery"])
        #expect(try sso.vault.status().ways == ["passcode", "recovery"])
    }

    @Test func rule10_anSSOVaultNeverGainsAPassword() throws {
        let bench = try Bench(.sso)
        let withPassword = try Policy.cheap(#""signIn": "password""#)
        expectFailure(.refused, "single sign-on") { try bench.add("password", typing: password) }
        expectFailure(.refused, "signIn") { try bench.setPolicy(withPassword) }
        expectFailure(.badInput, "no password") {
            try bench.setPolicy(.cheap(#""unlockWith": ["passcode", "password"]"#))
        }
        expectFailure(.refused, "signIn") { try bench.recover(policy: withPassword) }
        try bench.setPolicy(.cheap())
        #expect(try bench.vault.policy().signIn == .sso)

        try bench.deviceFolder.replace(with: [:])
        expectFailure(.refused, "signIn") { try bench.recover(policy: withPassword) }
        try bench.recover(policy: .cheap())
        #expect(try Set(bench.kinds) == ["passcode", "recovery"])
    }

    @Test(arguments: [#"["key"]"#, #"["pin+password"]"#, #"["quiz+password", "key"]"#, #"["recovery"]"#])
    func rule10_aPolicyNeedsAWayWithTheBaselineAndNoQuickFactor(ways: String) throws {
        let policy = try Policy.cheap(allowPIN, #""unlockWith": \#(ways)"#)
        let bench = try Bench(.empty)
        expectFailure(.badInput, "no way that holds") { try bench.provision(policy) }
        try expectNothingCreated(bench)
        expectFailure(.badInput, "no way that holds") { try Bench().setPolicy(policy) }
    }

    @Test func rule10_theFirstSuchWayIsTheMainWayAndAllItsKindsAreEnrolled() throws {
        let bench = try Bench(.empty)
        try bench.provision(.cheap(#""unlockWith": ["key", "pin+password", "password+key", "password"]"#))
        #expect(try bench.kinds == ["key", "password", "recovery"])
        #expect(try bench.vault.status().ways == ["password+key", "key", "password", "recovery"])
        #expect(try bench.state == .unlocked)
    }

    @Test func rule10_anAbsentKindOfTheMainWayCreatesNothing() throws {
        let bench = try Bench(.empty)
        let person = Person(password)
        bench.key[1] = .absent
        for policy in [try Policy.cheap(keyAndPassword), try .cheap(#""unlockWith": ["other+password"]"#)] {
            expectFailure(.unavailable) { try bench.vault.provision(policy: policy, asking: person) }
            try expectNothingCreated(bench)
        }
        #expect(person.prompts == [] && person.given == [])
    }

    @Test func rule10_aRefusedPasswordCreatesNothingAndReleasesTheKey() throws {
        let bench = try Bench(.empty)
        expectFailure(.refused, "8 characters") { try bench.provision(.cheap(keyAndPassword), typing: "short") }
        try expectNothingCreated(bench)
        #expect(bench.key.forgotten.value == [1])
    }

    @Test(arguments: [WatchedDevice.Call.create, .enroll, .bind, .open, .setAnchor])
    func rule10_aDeviceThatFailsAtAnyStepCreatesNothing(call: WatchedDevice.Call) throws {
        let bench = try Bench(.empty)
        let person = Person(password)
        bench.device.failing.value = [call]
        expectFailure(.unavailable, "busy") { try bench.vault.provision(policy: .cheap(), asking: person) }
        try expectNothingCreated(bench)
        #expect(person.given == [])
    }

    @Test func rule10_aPolicyIsRefusedUntilItsMainWayIsEnrolled() throws {
        let bench = try Bench()
        let error = expectFailure(.refused) { try bench.setPolicy(.cheap(keyAndPassword)) }
        #expect(error?.remedy == .enroll("key"))
    }

    @Test func rule12_aRecoveryKeyThatCannotBeWrittenOutCreatesNothing() throws {
        let bench = try Bench(.empty)
        let person = Person(password)
        person.onHandOver = { throw MortiseError(.failed, "The pipe is closed.") }
        expectFailure(.failed, "pipe") { try bench.vault.provision(policy: .cheap(), asking: person) }
        try expectNothingCreated(bench)
    }

    @Test func rule12_aCrashWhileTheRecoveryKeyIsWrittenOutLeavesNoVault() throws {
        let bench = try Bench(.empty)
        let crashed = try Bench(.empty)
        let person = Person(password)
        person.onHandOver = {
            try crashed.putBack(bench.folder.contents())
            try crashed.deviceFolder.replace(with: bench.deviceFolder.contents())
        }
        try bench.vault.provision(policy: .cheap(), asking: person)
        #expect(try crashed.folder.names != [] && crashed.state == .unenrolled)

        try crashed.provision(.cheap())
        try crashed.vault.destroy()
        try expectNothingCreated(crashed)
    }

    @Test func provisioningNeverReplacesAVault() throws {
        let bench = try Bench()
        let person = Person(newPassword)
        expectFailure(.failed, "already") { try bench.vault.provision(policy: .cheap(), asking: person) }
        #expect(person.prompts == [])
        bench.expectOpens(with: "recovery")
    }

    @Test func onlyOneProvisioningRunsAtATime() throws {
        let bench = try Bench(.empty)
        let first = Person {
            expectFailure(.failed, "being set up") { try bench.provision(.cheap()) }
            throw Person.backsOut
        }
        expectFailure(.cancelled) { try bench.vault.provision(policy: .cheap(), asking: first) }
        try expectNothingCreated(bench)
    }

    @Test func aBaselineMustBeGuessableAndARecoveryKeyStrong() throws {
        let bench = try Bench(.empty)
        let registries: [[any Factor]] = [
            [FakeFactor("password", .strong), RecoveryKey()], [Password(), FakeFactor("recovery", .guessable)],
        ]
        for (index, factors) in registries.enumerated() {
            let vault = try Vault(at: bench.root["\(index)"].path, factors: Registry(factors), deviceKey: bench.device)
            expectFailure(.unavailable, "cannot serve") {
                try vault.provision(policy: .cheap(allowPIN), asking: Person(password))
            }
        }
    }

    @Test func aRegistryRefusesAKindThatIsMalformedOrComesTwice() throws {
        expectFailure(.badInput, "Two factors") { try Registry([Password(), FakeFactor("password", .strong)]) }
        for name in ["", "Key", "2key", "a+b", "a b", "cl\u{e9}", String(repeating: "a", count: 33)] {
            expectFailure(.badInput) { try Registry([FakeFactor(Kind(name), .strong)]) }
        }
        #expect(try Registry([FakeFactor(Kind("a-2" + String(repeating: "z", count: 29)), .strong)]).factors.count == 1)
    }
}
