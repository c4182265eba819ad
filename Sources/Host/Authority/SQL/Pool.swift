import Synchronization

/// Lends connections to the database, and opens them as they are needed.
final class Pool: Sendable {
    /// Unchecked because a connection is either here or with the one thread that has borrowed it.
    private struct Idle: @unchecked Sendable {
        let sql: any SQL
    }

    private let open: @Sendable () throws -> any SQL
    private let lane: Lane
    private let idle = Mutex<[Idle]>([])

    init(size: Int, open: @escaping @Sendable () throws -> any SQL) {
        (self.open, lane) = (open, Lane((width: size, queue: Bounds.connections)))
    }

    func lend<Result>(_ body: (any SQL) throws -> Result) throws -> Result {
        try lane.pass {
            let connection = try idle.withLock { $0.popLast() } ?? Idle(sql: open())
            do {
                let result = try body(connection.sql)
                idle.withLock { $0.append(connection) }
                return result
            } catch {
                // One that has failed may be in any state, so it is closed.
                if !(error is DatabaseFailure) { idle.withLock { $0.append(connection) } }
                throw error
            }
        }
    }

    /// The last connection to close folds SQLite's log into its file.
    func close() { idle.withLock { $0 = [] } }
}
