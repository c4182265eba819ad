import Testing

@testable import MortiseCore
@testable import MortiseEngine
@testable import MortisePolicy
@testable import MortiseStore

@Suite struct NewPasswordTests {
    private func changePassword(of bench: Bench) {
        bench.authority.state.update { $0.password = newPassword }
        expectFailure(.reconnect, "password was changed") { try bench.vault.checkIn() }
    }

    @Test(.withEachDeviceKey) func rule14_aSignInReplacesThePasswordAndKeepsTheOtherFactors() throws {
        let bench = try Bench(managedBy: tenDays)
        try bench.vault.addFactor("key", proof: bench.passwordProof, asking: Person())
        try bench.vault.rotate(proof: bench.passwordProof)
        let before = try bench.vault.headers.verified()
        changePassword(of: bench)
        expectFailure(.reconnect) { try bench.unlock("password", typing: password) }

        try bench.vault.signIn(asking: Person(newPassword, FakeAuthority.code))
        expectFailure(.wrongSecret) { try bench.unlock("password", typing: password) }
        bench.expectOpens(with: "password", typing: newPassword)
        bench.expectOpens(with: "key")
        let after = try bench.vault.headers.verified()
        #expect(after.generation != before.generation)
        // The seed that the authority gave out opens nothing that was sealed since.
        #expect(try before.openEscrow(with: FakeAuthority.escrowSeed(for: 0)) != nil)
        #expect(try after.openEscrow(with: FakeAuthority.escrowSeed(for: 0)) == nil)
    }

    @Test func rule20_anOlderCopyTakesTheNewPasswordWithoutAFactorThatWasRemoved() throws {
        let bench = try Bench(managedBy: tenDays)
        try bench.vault.addFactor("key", proof: bench.passwordProof, asking: Person())
        let copy = try bench.folder.contents()
        try bench.vault.removeFactor("key", proof: bench.passwordProof)
        changePassword(of: bench)
        try bench.putBack(copy)

        let person = Person(newPassword, FakeAuthority.code)
        try bench.vault.signIn(asking: person)
        #expect(
            try person.wasTold("older copy") && bench.vault.status().factors.map(\.kind.description) == ["password"])
        bench.expectOpens(with: "password", typing: newPassword)
    }

    @Test func aMainWayThatIsWaitingIsCompletedWithTheNewPassword() throws {
        let bench = try Bench(managedBy: tenDays)
        bench.authority.setPolicy(#""unlockWith": ["key+password"]"#)
        changePassword(of: bench)
        try bench.vault.signIn(asking: Person(newPassword, FakeAuthority.code))
        bench.expectOpens(with: "key+password", typing: newPassword)
    }

    @Test(arguments: [false, true]) func aVaultWithNoEscrowAsksOnceForAWayThatItHas(hasUnlockedSince: Bool) throws {
        let bench = try Bench(.empty)
        bench.authority.setPolicy(tenDays)
        bench.authority.state.update { $0.level = 1 }
        bench.authority.put("mail", "hunter2")
        try bench.signUp()
        bench.authority.state.update { $0.level = 2 }
        try bench.vault.checkIn()
        if hasUnlockedSince { bench.expectOpens(with: "password", typing: password) }
        changePassword(of: bench)

        if hasUnlockedSince {
            try bench.vault.signIn(asking: Person(newPassword, FakeAuthority.code))
        } else {
            expectFailure(.wrongSecret) {
                try bench.vault.signIn(asking: Person(newPassword, FakeAuthority.code, "no"))
            }
            #expect(try bench.state == .stale)
            try bench.vault.signIn(asking: Person(newPassword, FakeAuthority.code, password))
        }
        bench.expectOpens(with: "password", typing: newPassword)
    }

    @Test func aResetUnderAnAuthorityOfLevel1IsSafeOnlyWhileTheTwoAreInStep() throws {
        let bench = try Bench(managedBy: tenDays)
        bench.authority.state.update { $0.level = 1 }
        try bench.vault.managed.checkNothingWouldBeLost(byResetTo: bench.authority.address) { false }
        bench.authority.put("bank", "a later write")
        expectFailure(.failed, "only copy") {
            try bench.vault.managed.checkNothingWouldBeLost(byResetTo: bench.authority.address) { false }
        }
    }
}
