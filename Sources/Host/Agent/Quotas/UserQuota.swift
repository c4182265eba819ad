import Glibc
import MortiseCore

/// One user's share of the system agent's disk, memory and processors.
struct UserQuota: ResourceLimits {
    /// The PAM module times out after 10 seconds of silence, or after 35 once it has had a notice.
    private static let firstNotice = Duration.seconds(4)
    private static let noticeInterval = Duration.seconds(25)

    let quotas: Quotas
    let kdfQueues: KDFQueues
    let requests: RequestQueues
    /// A folder on the vaults' disk.
    let folder: String
    let mayUseReserve: Bool

    var records: Int { quotas.records }

    func checkGrowth(to size: Int, by growth: Int) throws {
        guard size <= quotas.vaultMiB << 20 else {
            throw MortiseError(
                overQuota: "The vault would be larger than its quota of \(quotas.vaultMiB) MiB.", "vaultMiB")
        }
        // The reserve is what lets small vaults go on growing when a large one has taken the rest.
        var disk = statvfs()
        guard size > Limits.smallVaultBytes || !mayUseReserve, statvfs(folder, &disk) == 0 else { return }
        let free = Double(disk.f_bavail) * Double(disk.f_frsize)
        let whole = Double(disk.f_blocks) * Double(disk.f_frsize)
        let reserve = quotas.reserveMiB ?? Int(min(Double(Limits.diskReserveMiB), whole / 20 / Double(1 << 20)))
        // New data is written twice: to the log, and then to the database.
        guard free - 2 * Double(growth) >= Double(reserve << 20) else {
            throw MortiseError(
                .failed, "The disk is nearly full, and its last \(reserve) MiB are kept free. Nothing was stored.",
                advice:
                    "Remove what you no longer need, and run `mortise purge --all`. Or ask the administrator to free some space."
            )
        }
    }

    func inTurn<Result>(
        memoryMiB: Int, passes: Int, waiting: (_ notice: String?) throws -> Void, _ body: () throws -> Result
    ) throws -> Result {
        var nextNotice = Self.firstNotice
        return try kdfQueues.workQueue(memoryMiB: memoryMiB, passes: passes).run(
            taking: memoryMiB << 20,
            waiting: { waited in
                guard waited >= nextNotice else { return try waiting(nil) }
                nextNotice += Self.noticeInterval
                try waiting("Other vaults are being unlocked. Waiting for a turn.")
            }, body)
    }
}
