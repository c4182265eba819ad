/// The states that a vault's contents have been through. They tell whether the vault descends from a backup.
///
/// The first change after the database is opened starts a branch with a random name, so two copies of a vault never
/// share a branch's changes. A state is an ancestor exactly if this vault has at least as many changes on that branch.
struct Lineage {
    static let schema = "CREATE TABLE lineage (number INTEGER PRIMARY KEY, branch BLOB, changes INTEGER)"
    /// A backup from before the oldest branch is no longer known to be an ancestor, and so is never replaced.
    static let keptBranches = 4096

    let database: Database

    /// The current state. Nil in format 1, or if a damaged page hides it.
    func current() throws -> ContentState? { try states(upTo: 1).first }

    /// The last state of each branch, the newest first.
    func states(upTo count: Int = keptBranches) throws -> [ContentState] {
        let sql: StaticString = "SELECT branch, changes FROM lineage ORDER BY number DESC LIMIT ?"
        return try database.tryQuery(sql, [.integer(Int64(count))]) {
            ContentState(branch: $0.blob(0), changes: $0.integer(1))
        } ?? []
    }

    /// Counts a change, inside its transaction. Starts a new branch unless `branch` is the newest. Returns the branch used.
    @discardableResult
    func advance(along branch: [UInt8] = []) throws -> [UInt8] {
        try database.run(
            """
            UPDATE lineage SET changes = changes + 1 WHERE number = (SELECT max(number) FROM lineage) AND branch = ?
            """, .blob(branch))
        guard database.changedRows == 0 else { return branch }
        let new = [UInt8].random(count: identifierBytes)
        try inherit([ContentState(branch: new, changes: 1)])
        try database.run(
            "DELETE FROM lineage WHERE number <= (SELECT max(number) FROM lineage) - ?",
            .integer(Int64(Self.keptBranches)))
        return new
    }

    /// Forgets all earlier states. It is called after damage, so that backups which may hold the lost data are not replaced.
    func forget() throws { try database.run("DELETE FROM lineage WHERE 1") }

    /// Adds states, the newest first, that a new database descends from.
    func inherit(_ states: [ContentState]) throws {
        for state in states.reversed() {
            try database.run("INSERT INTO lineage VALUES (NULL, ?, ?)", .blob(state.branch), .integer(state.changes))
        }
    }
}

/// One state of a vault's contents.
struct ContentState: Equatable, Sendable {
    let branch: [UInt8]
    let changes: Int64

    func write(to writer: inout ByteWriter) {
        writer.bytes(branch)
        writer.i64(changes)
    }
}

extension ContentState {
    init(from reader: inout ByteReader) throws { self.init(branch: try reader.bytes(), changes: try reader.i64()) }
}
