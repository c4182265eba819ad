import MortiseCore

/// A connection to SQLite or PostgreSQL, for one thread at a time. Statements are the same for both, with `$1`, `$2`…
/// for their values, which are always bound.
protocol SQL: AnyObject {
    var dialect: Dialect { get }

    /// Runs one statement, and returns how many rows it changed. `visit` must not use this connection.
    func perform(_ statement: String, _ values: [any Bindable], visit: (any Row) throws -> Void) throws -> Int
}

/// The SQL that differs between the two databases.
struct Dialect {
    let integer: String
    let bytes: String
    /// The literal for an empty value of that type.
    let noBytes: String
    /// The type of an auto-incrementing primary key.
    let serial: String
    /// Starts a transaction that reads one consistent snapshot.
    let beginReading: String
    let beginWriting: String
    /// The suffix that makes a query lock its rows until the commit.
    let locking: String
    /// Counts the tables that are called `$1`.
    let countTables: String
    /// Lets this connection's commits return before they are on the disk.
    let skipSyncs: String
    /// Waits for every transaction that has locked an account, and keeps others out. Nil where writers never overlap.
    var lockAccounts: String?
    /// Empties the log of what was overwritten. Nil where that is up to the database's own server.
    var scrub: String?
    /// Makes a connection quicker at reading single rows from all over the database.
    var tuneForLookups: String?
}

/// A database error. It is not a ``MortiseError``, so that it reaches the administrator and never a device.
struct DatabaseFailure: Error {
    enum Kind {
        case diskFull
        /// SQLite also reports an exceeded quota, and some cases of a full disk, as I/O errors.
        case inputOutput
        case other
    }

    let cause: String
    let advice: String
    var kind = Kind.other
}

/// A value that can be bound to a statement's parameter.
protocol Bindable { var sqlValue: Database.Value { get } }

extension Int64: Bindable { var sqlValue: Database.Value { .integer(self) } }
extension Int: Bindable { var sqlValue: Database.Value { .integer(Int64(self)) } }
extension Bool: Bindable { var sqlValue: Database.Value { .integer(self ? 1 : 0) } }
extension Duration: Bindable { var sqlValue: Database.Value { .integer(milliseconds) } }
extension String: Bindable { var sqlValue: Database.Value { .text(self) } }
extension Name: Bindable { var sqlValue: Database.Value { .text(text) } }
extension [UInt8]: Bindable { var sqlValue: Database.Value { .blob(self) } }

/// A row of a result. NULL reads as 0, or as empty.
protocol Row {
    func integer(_ column: Int32) -> Int64
    func blob(_ column: Int32) -> [UInt8]
}

extension Row {
    func text(_ column: Int32) -> String { String(decoding: blob(column), as: UTF8.self) }
    func flag(_ column: Int32) -> Bool { integer(column) != 0 }
    func time(_ column: Int32) -> Duration { .milliseconds(integer(column)) }
}

extension SQL {
    @discardableResult
    func run(_ statement: String, _ values: any Bindable...) throws -> Int { try perform(statement, values) { _ in } }

    func all<Value>(_ query: String, _ values: any Bindable..., read: (any Row) throws -> Value) throws -> [Value] {
        var results: [Value] = []
        _ = try perform(query, values) { results.append(try read($0)) }
        return results
    }

    func one<Value>(_ query: String, _ values: any Bindable..., read: (any Row) throws -> Value) throws -> Value? {
        var result: Value?
        _ = try perform(query, values) { result = try read($0) }
        return result
    }

    /// Runs a statement that ends in a list, such as that of `VALUES` or `IN`, on many rows with few round trips.
    func inBatches(
        _ start: String, rows: [[any Bindable]], _ end: String, visit: (any Row) throws -> Void = { _ in }
    ) throws {
        guard let width = rows.first?.count else { return }
        var rest = rows[...]
        // Only these lengths, since each is a statement to prepare and keep.
        for length in [64, 8, 1] where rest.count >= length {
            let list = (0..<length).map { row in
                "(" + (1...width).map { "$\(row * width + $0)" }.joined(separator: ", ") + ")"
            }
            let statement = "\(start) \(list.joined(separator: ", ")) \(end)"
            while rest.count >= length {
                _ = try perform(statement, Array(rest.prefix(length).joined()), visit: visit)
                rest = rest.dropFirst(length)
            }
        }
    }

    func scrub() throws { if let statement = dialect.scrub { try run(statement) } }

    func reading<Result>(_ body: () throws -> Result) throws -> Result { try transaction(dialect.beginReading, body) }

    /// Every change goes through here. It is on the disk when this returns.
    func writing<Result>(_ body: () throws -> Result) throws -> Result { try transaction(dialect.beginWriting, body) }

    private func transaction<Result>(_ begin: String, _ body: () throws -> Result) throws -> Result {
        try run(begin)
        do {
            let result = try body()
            try run("COMMIT")
            return result
        } catch {
            _ = try? run("ROLLBACK")
            throw error
        }
    }
}
