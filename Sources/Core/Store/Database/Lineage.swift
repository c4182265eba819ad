/// The states that a vault's contents have been through, which tells whether it descends from a backup.
///
/// Each time that the database is opened, its changes start a branch with a random name. So two copies of one vault
/// never count along the same branch, and a state is an ancestor exactly if its branch got at least that far here.
struct Lineage {
    static let schema = "CREATE TABLE lineage (number INTEGER PRIMARY KEY, branch BLOB, changes INTEGER)"
    /// A backup from before the oldest branch is no longer known to be an ancestor, and so is never replaced.
    static let keptBranches = 4096

    let database: Database

    /// The state now. Nil in format 1, and where a bad page hides it.
    func current() throws -> ContentState? { try states(upTo: 1).first }

    /// The last state of each branch, the newest first.
    func states(upTo count: Int = keptBranches) throws -> [ContentState] {
        try Database.unlessMalformed {
            try database.query(
                "SELECT branch, changes FROM lineage ORDER BY number DESC LIMIT ?", [.integer(Int64(count))]
            ) { ContentState(branch: $0.blob(0), changes: $0.integer(1)) }
        } ?? []
    }

    /// Counts a change, within its transaction. Unless `branch` is the newest, it starts a new one. Returns the one used.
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

    /// Ends the descent from every earlier state, once damage has cost something that their backups may still hold.
    func forget() throws { try database.run("DELETE FROM lineage WHERE 1") }

    /// Adds states, given the newest first, that a new database descends from.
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

extension RecordTable {
    var lineage: Lineage { Lineage(database: database) }
}
