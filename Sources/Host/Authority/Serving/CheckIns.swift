import MortiseCore

/// Writes down when devices checked in, behind their answers. Only `device list` reads these times, so it is enough
/// that a crash loses a moment's worth. These writes also show whether the database can be written at all.
final class CheckIns: Sendable {
    private typealias Outcome = (started: Duration, failure: DatabaseFailure?)

    /// For how long a write's outcome is taken to hold.
    private static let outcomeLife = Duration.milliseconds(250)
    /// A write that takes longer is waiting for a lock, which must not hold up a check-in.
    private static let longestWait = Duration.milliseconds(100)

    private let lastWrite = Guarded<Outcome?>(nil)
    private let waiting = Guarded<(times: [Int64: Duration], isClosed: Bool)>(([:], false))
    private let wakeup = Semaphore(0)
    private let finished = Semaphore(0)
    private let folder: DataFolder
    private let keys: Keys

    init(in folder: DataFolder, keys: Keys) throws {
        self.folder = folder
        self.keys = keys
        _ = try startThread(run)
    }

    /// Notes a check-in, and returns why the database cannot be written now, if that is so.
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

    /// Returns once all are written.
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
            // One alone is written at once. The more there are, the more the next batch is left to gather.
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
        try sql.writing { try Store(keys: keys, sql: sql).noteCheckIns(times) }
    }
}
