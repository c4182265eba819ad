import CMortiseLinux
import MortiseCore

/// Shares out the memory and the processors for key derivations among all vaults.
///
/// A vault derives one key at a time, so first come, first served is fair among users. Costly derivations have a queue
/// of their own, since one of them can run for minutes, and no ordinary login should wait behind it.
struct KDFQueues: Sendable {
    private let ordinary: WorkQueue
    private let costly: WorkQueue

    init(memoryMiB: Int) {
        let processors = max(1, Int(mortise_processor_count()))
        let share = min(memoryMiB / 2, max(Limits.ordinaryKDFsMiB, memoryMiB - Limits.largestKDFMiB))
        // One more than there are processors, since each spends part of its turn waiting for the disk.
        ordinary = WorkQueue(bytes: share << 20, concurrency: processors + 1)
        costly = WorkQueue(bytes: (memoryMiB - share) << 20, concurrency: max(1, processors / 2))
    }

    func workQueue(memoryMiB: Int, passes: Int) throws -> WorkQueue {
        if memoryMiB <= Limits.ordinaryKDF.memoryMiB, memoryMiB * passes <= Limits.ordinaryKDF.work { return ordinary }
        guard memoryMiB << 20 <= costly.capacity else {
            throw MortiseError(
                .refused,
                "The vault's stretching takes \(memoryMiB) MiB of memory, and this machine allows \(costly.capacity >> 20).",
                advice:
                    "Ask for less in the policy's \"kdf\", which `mortise recover --policy FILE` can do for a vault "
                    + "that does not open. Or ask the administrator to raise quotas.kdfMemoryMiB.")
        }
        return costly
    }
}
