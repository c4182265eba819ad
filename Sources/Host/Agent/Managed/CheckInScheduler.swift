import MortiseCore
import MortiseWire
import Synchronization

/// Runs one managed vault's background jobs: checking in, syncing, and saving the time spent offline.
///
/// It has no thread of its own. The agent's timer calls it, and it starts one for whatever is due.
final class CheckInScheduler: Sendable {
    private static let longestInterval = Duration.seconds(3600)
    private static let longestUnsaved = Duration.seconds(300)
    private static let firstRetry = Duration.seconds(2)
    private static let shortest = Duration.milliseconds(250)

    /// Times are uptimes, and nil while that job is running.
    private struct Schedule {
        var checkIn: Duration? = .zero
        var save: Duration? = Machine.uptime + CheckInScheduler.firstRetry
        var failures = 0
        var lastCheckIn: Duration?
        var refusal: MortiseError?
        var asleep = Machine.timeAsleep
        /// Whether the folder has a managed vault that has not opened yet, perhaps because its TPM is unavailable.
        var isExpecting = false

        /// After a sleep the machine may be on another network, so earlier failures no longer count.
        mutating func startAfresh() {
            failures = 0
            checkIn = checkIn.map { _ in .zero }
        }
    }

    private let schedule = Mutex(Schedule())

    /// Why the authority refuses to renew the vault, if it does. Trying again will not help.
    var refusal: MortiseError? { schedule.withLock { $0.refusal } }

    func expectVault() { schedule.withLock { $0.isExpecting = true } }

    func resumeAfterSleep() { schedule.withLock { $0.startAfresh() } }

    func notice(_ event: VaultEvent, in vault: Vault?) {
        let interval = Self.interval(for: vault)
        schedule.withLock { schedule in
            switch event {
            case .checkedIn:
                schedule.failures = 0
                schedule.refusal = nil
                schedule.lastCheckIn = Machine.uptime
                schedule.checkIn = schedule.checkIn.map { _ in Machine.uptime + interval }
            case .wentStale:
                schedule.save = schedule.save.map { _ in .zero }
                // Check in at once, unless the last check-in itself left the vault stale, as when a sign-in is due.
                let isRecent = schedule.lastCheckIn.map { Machine.uptime < $0 + Self.firstRetry } == true
                if schedule.failures == 0, !isRecent { schedule.checkIn = schedule.checkIn.map { _ in .zero } }
            case .locked, .lockedWhenIdle, .lockedAfterSleep: schedule.save = schedule.save.map { _ in .zero }
            case .erased:
                schedule.isExpecting = false
                schedule.refusal = nil
            default: break
            }
        }
    }

    /// Saves the time offline on the caller's thread.
    func save(_ vault: Vault) {
        let next = Machine.uptime + Self.saveInterval(for: vault)
        schedule.withLock { $0.save = $0.save.map { _ in next } }
        vault.headers.saveElapsed()
    }

    /// Starts the jobs that are due, and returns the time until the next. Each job calls `finished`. It never blocks.
    func attend(to vault: Vault, log: EventLog, finished: @escaping @Sendable () -> Void) -> Duration? {
        let window = vault.managed.offlineWindow
        return schedule.withLock { schedule in
            guard window != nil || schedule.isExpecting else { return nil }
            let now = Machine.uptime
            let asleep = Machine.timeAsleep
            if asleep > exchange(&schedule.asleep, with: asleep) + .seconds(1) {
                schedule.startAfresh()
            }
            func start(_ job: @escaping @Sendable () -> Void) -> Duration? {
                let started: Void? = try? detachThread { () -> Void in
                    job()
                    finished()
                }
                return started == nil ? now + Self.firstRetry : nil
            }
            if let due = schedule.checkIn, due <= now { schedule.checkIn = start { self.checkIn(vault, log: log) } }
            if let due = schedule.save, due <= now {
                schedule.save = start {
                    vault.headers.saveElapsed()
                    let next = Machine.uptime + Self.saveInterval(for: vault)
                    self.schedule.withLock { $0.save = next }
                }
            }
            return [schedule.checkIn, schedule.save].compactMap { $0.map { $0 - now } }.min()
        }
    }

    private func checkIn(_ vault: Vault, log: EventLog) {
        let before = schedule.withLock { $0.lastCheckIn }
        var failure: MortiseError?
        do {
            if try vault.checkIn(), vault.lockState.isUnlocked { try vault.unlocked().sync(isUnattended: true) }
        } catch {
            failure = MortiseError(error)
        }
        let interval = Self.interval(for: vault)
        let isOpen = vault.managed.offlineWindow != nil
        let isFirstFailure = schedule.withLock { schedule in
            if isOpen || failure?.code == .unenrolled || failure?.code == .refused { schedule.isExpecting = false }
            if schedule.lastCheckIn == before {
                schedule.failures += 1
                if isOpen, failure?.code == .refused { schedule.refusal = failure }
            }
            let retry = Self.firstRetry * (1 << min(max(schedule.failures - 1, 0), 16))
            schedule.checkIn = Machine.uptime + (schedule.failures == 0 ? interval : min(retry, interval))
            return schedule.failures == 1
        }
        if let failure, isFirstFailure, failure.code != .unenrolled { log.add(failedCheckIn: failure) }
    }

    /// Up to a tenth early, at random, so that machines which started together do not check in together.
    private static func interval(for vault: Vault?) -> Duration {
        let quarter = vault?.managed.offlineWindow.map { $0.length / 4 } ?? longestInterval
        return max(shortest, min(longestInterval, quarter) * Double.random(in: 0.9...1))
    }

    private static func saveInterval(for vault: Vault) -> Duration {
        guard let window = vault.managed.offlineWindow, !window.isStale else { return longestUnsaved }
        return max(.seconds(1), min(longestUnsaved, window.length / 20))
    }
}
