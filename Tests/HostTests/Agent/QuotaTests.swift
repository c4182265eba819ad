import MortiseCore
import Testing

@testable import MortiseAgent

@Suite struct QuotaTests {
    private func quotas(_ json: String) throws -> Quotas {
        try Quotas(json.secret.withExposedBytes { try SettingsValue(file: $0, called: "agent.json") })
    }

    /// Whether a job of this size can start now.
    private func starts(_ bytes: Int, in queue: WorkQueue) -> Bool {
        (try? queue.run(taking: bytes, waiting: { _ in throw MortiseError.tooBusy }, { true })) == true
    }

    @Test func aFigureThatIsLeftOutKeepsItsDefault() throws {
        let quotas = try quotas(#"{"vaultMiB": 3, "reserveMiB": 0}"#)
        #expect(quotas.vaultMiB == 3 && quotas.reserveMiB == 0 && quotas.records == Limits.recordsPerVault)
    }

    @Test(arguments: [#"{"vaultMiB": 0}"#, #"{"records": "many"}"#, #"{"kdfMemoryMiB": 1}"#, #"{"disk": 1}"#])
    func aBadFigureIsRefused(json: String) { #expect(failureCode { try quotas(json) } == .badInput) }

    @Test func aVaultGrowsUpToItsQuotaAndNoFurther() throws {
        let manager = QuotaManager(try quotas(#"{"vaultMiB": 1, "reserveMiB": 0}"#), folder: "/tmp")
        let quota = manager.share(of: Account(name: "alice", uid: 1000))
        #expect(failureCode { try quota.checkGrowth(to: 1 << 20, by: 1) } == nil)
        #expect(failureCode { try quota.checkGrowth(to: 1 << 20 + 1, by: 1) } != nil)
    }

    @Test func aJobWaitsWhileTheMemoryIsTakenAndLeavesNothingBehind() throws {
        let queue = WorkQueue(bytes: 10)
        let started = try queue.run(taking: 6, waiting: { _ in }, { [starts(5, in: queue), starts(4, in: queue)] })
        #expect(started == [false, true])
        #expect(starts(11, in: queue))
    }

    @Test func aCostlyDerivationHasItsOwnQueueAndOneBeyondTheMemoryIsRefused() throws {
        let queues = KDFQueues(memoryMiB: 1024)
        let ordinary = try queues.workQueue(memoryMiB: 64, passes: 3)
        #expect(try queues.workQueue(memoryMiB: 64, passes: Limits.ordinaryKDF.work) !== ordinary)
        #expect(failureCode { try queues.workQueue(memoryMiB: 1024, passes: 1) } == .refused)
    }
}
