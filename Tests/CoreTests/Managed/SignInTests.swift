import Testing

@testable import MortiseCore
@testable import MortiseEngine
@testable import MortiseMembership
@testable import MortisePolicy
@testable import MortiseStore

@Suite struct SignInTests {
    private let user = Account(name: "user", uid: 1000)

    @Test func rule10_aFailedProvisioningLeavesNothingHereOrThere() throws {
        let bench = try Bench(.empty)
        bench.authority.setPolicy(keyAndPassword)
        func provision(_ signer: Person) throws {
            try bench.vault.managed.provision(
                at: bench.authority.address, on: .software, replacing: false, signingIn: signer, asking: Person())
        }
        let unasked = Person(password, FakeAuthority.code)
        bench.authority.isReachable = false
        expectFailure(.unavailable) { try provision(unasked) }
        #expect(unasked.prompts == [])
        bench.authority.isReachable = true
        expectFailure(.wrongSecret) { try provision(Person(password, "000000")) }
        expectFailure(.badInput, "six digits") { try provision(Person(password, password)) }
        #expect(bench.root.names == [])
        bench.key[1] = .absent
        expectFailure(.unavailable, "absent") { try provision(Person(password, "246 810")) }
        #expect(try bench.traces == [] && bench.authority.state.value.devices.values.map(\.isRevoked) == [true])
    }

    @Test func rule10_singleSignOnGetsAPasscodeAndNeverAPassword() throws {
        let bench = try Bench(managedBy: singleSignOn)
        #expect(try bench.kinds == ["passcode"])
        expectFailure(.refused) { try bench.add("password", typing: password) }
        expectFailure(.refused) { try bench.signUp(replacing: true, typing: "1234567890") }
        bench.expectOpens(with: "passcode", typing: passcode)
    }

    @Test func rule12_aManagedVaultHasNoBackupAndNoRecoveryKeyUnlessNamed() throws {
        let bench = try Bench(managedBy: allowPIN)
        try bench.unlock("password", typing: password)
        #expect(try bench.kinds == ["password"])
        expectFailure(.refused, "no backup") { try bench.backUp() }
        expectFailure(.refused, "authority's policy") {
            try bench.vault.setPolicy(.cheap(), proof: bench.passwordProof)
        }
        expectFailure(.refused, "no way") { try bench.add("recovery") }
        expectFailure(.refused, "no way") { try bench.add("pin", typing: pin) }
        expectFailure(.reconnect, "sign-in") {
            try bench.vault.changeBaseline(proof: bench.passwordProof, asking: Person(newPassword))
        }
    }

    @Test func rule12_aNamedRecoveryKeyStandsInForNeitherFreshnessNorTheDevice() throws {
        let bench = try Bench(managedBy: tenDays, #""unlockWith": ["*", "recovery"]"#)
        bench.expectOpens(with: "recovery")
        expectFailure(.refused) { try bench.recover() }
        bench.pass(10 * day)
        expectFailure(.reconnect) { try bench.open() }
        #expect(try bench.read("rescue", of: "vault") == [])
        bench.stop()
        try bench.deviceFolder.replace(with: [:])
        #expect(expectFailure(.unavailable) { try bench.open() }?.remedy == .resetCache)
        expectFailure(.unavailable) { try bench.recover() }
    }

    @Test func rule13_aStarLeavesQuickFactorsOutThoughAnotherWayNamesThem() throws {
        let bench = try Bench(managedBy: allowPIN, #""unlockWith": ["*", "key+pin"]"#)
        for kind: Kind in ["key", "pin"] {
            try bench.vault.addFactor(kind, proof: bench.passwordProof, asking: Person(pin))
        }
        #expect(try bench.vault.status().ways == ["password", "key", "key+pin"])
    }

    @Test func rule14_theBaselinesThresholdCallsForASignInAndSparesTheOtherFactors() throws {
        let bench = try Bench(managedBy: #""baselineTries": 2"#)
        try bench.vault.addFactor("key", proof: bench.passwordProof, asking: Person())
        for _ in 0..<2 { expectFailure(.wrongSecret) { try bench.unlock("password", typing: "wrong") } }
        try bench.vault.checkIn()
        let person = Person(password)
        expectFailure(.reconnect, "sign in") { try bench.vault.unlock(asking: person) }
        #expect(try person.prompts == [] && bench.status(of: "password").triesLeft == 0)
        bench.expectOpens(with: "key")
        try bench.signIn()
        bench.expectOpens(with: "password", typing: password)
    }

    @Test func aSignInThatIsDueIsNotMetByACheckIn() throws {
        let bench = try Bench(managedBy: tenDays, #""signInEvery": "12d""#)
        bench.pass(9 * day)
        try bench.vault.checkIn()
        #expect(try bench.secondsLeft == 3 * day)
        bench.pass(3 * day)
        expectFailure(.reconnect, "sign in") { try bench.vault.checkIn() }
        try bench.signIn()
        #expect(try bench.state == .locked && bench.secondsLeft == 10 * day)
    }

    @Test(.withEachDeviceKey) func rule14_aChangedPasswordCostsAResetAndNoData() throws {
        let bench = try Bench(managedBy: tenDays)
        try bench.vault.addFactor("key", proof: bench.passwordProof, asking: Person())
        _ = try bench.vault.ties.tieEnrollments(to: user)
        let keyFile = try bench.keyFile
        let resources = try bench.chip?.resources.count
        bench.pass(10 * day)
        bench.authority.state.update { $0.password = newPassword }
        try bench.signUp(replacing: true)
        bench.expectOpens(with: "password", typing: newPassword)
        #expect(try !bench.traces.contains(keyFile) && bench.chip?.resources.count == resources)
        #expect(try bench.key.forgotten.value == [1] && bench.vault.ties.signInVouches(for: user))
        #expect(bench.authority.state.value.devices.values.count { !$0.isRevoked } == 1)
    }

    @Test func rule22_aResetToAnotherAccountKeepsNoTie() throws {
        let bench = try Bench(managedBy: tenDays)
        _ = try bench.vault.ties.tieEnrollments(to: user)
        var other = bench.authority.address
        other.account = Name(normalizing: "other")
        try bench.vault.managed.provision(
            at: other, on: .software, replacing: true, signingIn: Person(password, FakeAuthority.code), asking: Person()
        )
        #expect(try !bench.vault.ties.signInVouches(for: user))
    }

    @Test(arguments: [false, true]) func rule22_aResetDoesNotBringBackATieThatRootTookMeanwhile(isLate: Bool) throws {
        let bench = try Bench(managedBy: #""unlockWith": ["*", "recovery"]"#)
        let vault = try bench.vault
        _ = try vault.ties.tieEnrollments(to: user)
        func untie() throws { _ = try vault.ties.tieEnrollments(to: nil) }
        let signer = Person(password, FakeAuthority.code, meanwhile: isLate ? nil : untie)
        let person = Person()
        person.onHandOver = untie
        let outcome = failure {
            try vault.managed.provision(
                at: bench.authority.address, on: .software, replacing: true, signingIn: signer, asking: person)
        }
        #expect(try outcome == (isLate ? .failed : nil) && !vault.ties.signInVouches(for: user))
    }

    @Test func aResetMendsAVaultWhoseDeviceKeyIsLost() throws {
        let bench = try Bench(managedBy: tenDays)
        bench.stop()
        try bench.deviceFolder.replace(with: [:])
        #expect(try bench.state == .unavailable && bench.vault.headers.authorityAddress() == bench.authority.address)
        try bench.signUp(replacing: true)
        bench.expectOpens(with: "password", typing: password)
    }

    @Test func aFailedSignInKeepsTheAddressOfAVaultThatHasLostItsDatabase() throws {
        let bench = try Bench(managedBy: tenDays)
        bench.stop()
        try bench.folder.names.filter { $0.hasPrefix("vault.db") }.forEach(bench.folder.remove)
        bench.device.before(next: .create) { throw MortiseError(.failed, "The device gave up.") }
        expectFailure(.failed, "gave up") { try bench.signUp() }
        #expect(try bench.vault.headers.authorityAddress() == bench.authority.address)
    }

    @Test(arguments: [false, true]) func rule20_aResetNeverTouchesAPersonalVault(hasLostItsKey: Bool) throws {
        let bench = try Bench()
        try bench.folder.write(ByteWriter.bytes(bench.authority.address.write), to: "authority")
        if hasLostItsKey { try bench.deviceFolder.replace(with: [:]) }
        expectFailure(.refused, "personal") { try bench.signUp(replacing: true) }
        #expect(bench.authority.state.value.requests == [])
        try bench.recover()
        #expect(try bench.get("mail") == "hunter2")
    }
}
