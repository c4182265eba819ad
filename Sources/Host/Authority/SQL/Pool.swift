import MortiseCore

/// A pool of database connections, which are opened on demand.
final class Pool: Sendable {
    /// Unchecked because a connection is either in the pool or with the one thread that borrowed it.
    private struct Idle: @unchecked Sendable {
        let sql: any SQL
    }

    private let open: @Sendable () throws -> any SQL
    private let workQueue: WorkQueue
    private let idle = Guarded<[Idle]>([])
    private let lastFailure = Guarded<(failure: DatabaseFailure, time: Duration)?>(nil)

    init(size: Int, open: @escaping @Sendable () throws -> any SQL) {
        self.open = open
        workQueue = WorkQueue((width: size, queue: Limits.Server.connections))
    }

    func withConnection<Result>(_ body: (any SQL) throws -> Result) throws -> Result {
        let arrival = Machine.uptime
        return try workQueue.pass {
            let connection = try idle.withLock { $0.popLast() } ?? Idle(sql: connect(wantedSince: arrival))
            do {
                let result = try body(connection.sql)
                idle.withLock { $0.append(connection) }
                return result
            } catch {
                // A connection that has failed may be in any state, so it is closed.
                if !(error is DatabaseFailure) { idle.withLock { $0.append(connection) } }
                throw error
            }
        }
    }

    /// Closes the idle connections. Closing the last one checkpoints SQLite's log into its file.
    func close() { idle.withLock { $0 = [] } }

    /// A thread that queued during a failed attempt gets the same error, so that the queue does not drain one timeout
    /// at a time.
    private func connect(wantedSince arrival: Duration) throws -> any SQL {
        if let (failure, time) = lastFailure.withLock({ $0 }), time > arrival { throw failure }
        do { return try open() } catch let failure as DatabaseFailure {
            lastFailure.withLock { $0 = (failure, Machine.uptime) }
            throw failure
        }
    }
}
