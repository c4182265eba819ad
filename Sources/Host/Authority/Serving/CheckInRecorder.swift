import MortiseCore

/// Stores check-in times in the background. Only `device list` reads them, so a crash may lose the last few. These
/// writes also show whether the database is writable.
final class CheckInRecorder: Sendable {
    private typealias Outcome = (started: Duration, failure: DatabaseFailure?)

    /// How long the outcome of a write counts as current.
    private static let outcomeLife = Duration.milliseconds(250)
    /// A write that takes longer is waiting for a lock, which must not hold up a check-in.
    private static let longestWait = Duration.milliseconds(100)

    private let lastWrite = Guarded<Outcome?>(nil)
    private let waiting = Guarded<(times: [Int64: Duration], isClosed: Bool)>(([:], false))
    private let wakeup = Semaphore(0)
    private let finished = Semaphore(0)
    private let folder: DataFolder

    init(in folder: DataFolder) throws {
        self.folder = folder
        _ = try startThread(run)
    }

    /// Records a check-in. Returns the error if the database cannot be written now.
    func add(_ device: Int64, at time: Duration) -> DatabaseFailure? {
        let now = Machine.uptime
        add([device: time])
        while true {
            let outcome = lastWrite.withLock { $0 }
            let isRecent = outcome.map { $0.started > now - Self.outcomeLife } == true
            if isRecent || Machine.uptime > now + Self.longestWait { return outcome?.failure }
            Machine.pause(milliseconds: 1)
        }
    }

    /// Why the last write failed, if it did.
    var failure: DatabaseFailure? { lastWrite.withLock { $0?.failure } }

    /// Returns once all pending times are written.
    func close() {
        waiting.withLock { $0.isClosed = true }
        wakeup.post()
        finished.wait()
    }

    private func add(_ times: [Int64: Duration]) {
        waiting.withLock { waiting in
            if waiting.times.isEmpty { wakeup.post() }
            waiting.times.merge(times, uniquingKeysWith: max)
        }
    }

    @Sendable private func run() {
        var sql: (any SQL)?
        while true {
            wakeup.wait()
            let (times, isClosed) = waiting.withLock { (exchange(&$0.times, with: [:]), $0.isClosed) }
            // A single check-in is written at once. The larger a batch, the longer the pause to gather the next.
            var pause = min(2 * max(0, times.count - 1), 200)
            let started = Machine.uptime
            do {
                try write(times, through: &sql)
                if !times.isEmpty { lastWrite.withLock { $0 = (started, nil) } }
            } catch {
                lastWrite.withLock { $0 = (started, error as? DatabaseFailure) }
                sql = nil
                pause = 200
                add(times)
            }
            if isClosed { break }
            Machine.pause(milliseconds: UInt32(pause))
        }
        sql = nil
        finished.post()
    }

    private func write(_ times: [Int64: Duration], through connection: inout (any SQL)?) throws {
        guard !times.isEmpty else { return }
        let sql = try connection ?? folder.connect()
        if connection == nil { try sql.run(sql.dialect.skipSyncs) }
        connection = sql
        try sql.writing { try Store.noteCheckIns(times, in: sql) }
    }
}
