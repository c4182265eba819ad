import MortiseCore

// The table `settings`, which has a number and some bytes under each name.
extension SQL {
    func setting(_ name: String, locking: Bool = false) throws -> (number: Int64, value: [UInt8]) {
        let query = "SELECT number, value FROM settings WHERE name = $1" + (locking ? dialect.locking : "")
        guard let setting = try one(query, name, read: { ($0.integer(0), $0.blob(1)) }) else {
            throw DatabaseFailure(cause: "it has lost the setting \(name.quoted).", advice: "Restore it from a backup.")
        }
        return setting
    }

    func set(_ name: String, number: Int64, value: [UInt8]) throws {
        try run("UPDATE settings SET number = $1, value = $2 WHERE name = $3", number, value, name)
    }
}
