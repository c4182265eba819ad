import MortiseCore

/// Stores check-ins in the background. Only listings and counts read them, so a crash may lose the last few. These
/// writes also show whether the database is writable.
final class CheckInRecorder: Sendable {
    private typealias Outcome = (started: Duration, failure: DatabaseFailure?)

    /// How long the outcome of a write counts as current.
    private static let outcomeLife = Duration.milliseconds(250)
    /// A write that takes longer is waiting for a lock, which must not hold up a check-in.
    private static let longestWait = Duration.milliseconds(100)

    private let lastWrite = Guarded<Outcome?>(nil)
    private let waiting = Guarded<(checkIns: [Int64: CheckInRecord], isClosed: Bool)>(([:], false))
    private let wakeup = Semaphore(0)
    private let finished = Semaphore(0)
    private let folder: DataFolder

    init(in folder: DataFolder) throws {
        self.folder = folder
        _ = try startThread(run)
    }

    /// Records a check-in. Returns the error if the database cannot be written now.
    func add(_ checkIn: CheckInRecord, of device: Int64) -> DatabaseFailure? {
        let now = Machine.uptime
        add([device: checkIn])
        while true {
            let outcome = lastWrite.withLock { $0 }
            let isRecent = outcome.map { $0.started > now - Self.outcomeLife } == true
            if isRecent || Machine.uptime > now + Self.longestWait { return outcome?.failure }
            Machine.pause(milliseconds: 1)
        }
    }

    /// Why the last write failed, if it did.
    var failure: DatabaseFailure? { lastWrite.withLock { $0?.failure } }

    /// Returns once all pending ones are written.
    func close() {
        waiting.withLock { $0.isClosed = true }
        wakeup.post()
        finished.wait()
    }

    private func add(_ checkIns: [Int64: CheckInRecord]) {
        waiting.withLock { waiting in
            if waiting.checkIns.isEmpty { wakeup.post() }
            waiting.checkIns.merge(checkIns) { $0.merged(with: $1) }
        }
    }

    @Sendable private func run() {
        var sql: (any SQL)?
        while true {
            wakeup.wait()
            let (checkIns, isClosed) = waiting.withLock { (exchange(&$0.checkIns, with: [:]), $0.isClosed) }
            // A single check-in is written at once. The larger a batch, the longer the pause to gather the next.
            var pause = min(2 * max(0, checkIns.count - 1), 200)
            let started = Machine.uptime
            do {
                try write(checkIns, through: &sql)
                if !checkIns.isEmpty { lastWrite.withLock { $0 = (started, nil) } }
            } catch {
                lastWrite.withLock { $0 = (started, error as? DatabaseFailure) }
                sql = nil
                pause = 200
                add(checkIns)
            }
            if isClosed { break }
            Machine.pause(milliseconds: UInt32(pause))
        }
        sql = nil
        finished.post()
    }

    private func write(_ checkIns: [Int64: CheckInRecord], through connection: inout (any SQL)?) throws {
        guard !checkIns.isEmpty else { return }
        let sql = try connection ?? folder.connect()
        if connection == nil { try sql.run(sql.dialect.skipSyncs) }
        connection = sql
        try sql.writing { try Store.note(checkIns, in: sql) }
    }
}
