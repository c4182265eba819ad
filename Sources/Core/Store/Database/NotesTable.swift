/// Small values that a vault keeps about itself. Losing one loses no data.
struct NotesTable {
    enum Subject: String, CaseIterable {
        case lastBackup = "last backup"
        case backupRoot = "backup root"
        case rescueChecksum = "rescue checksum"
        case logKeys = "log keys"
        case appIndex = "app index"
        case file
    }

    static let schema = "CREATE TABLE notes (subject TEXT PRIMARY KEY, value BLOB) WITHOUT ROWID"

    let database: Database

    /// Nil if it is not set, in format 1, or if a damaged page hides it.
    func value(_ subject: Subject) throws -> [UInt8]? {
        try database.tryQuery("SELECT value FROM notes WHERE subject = ?", [.text(subject.rawValue)]) { $0.blob(0) }?
            .first
    }

    func set(_ subject: Subject, to value: [UInt8]) throws {
        try database.run("INSERT OR REPLACE INTO notes VALUES (?, ?)", .text(subject.rawValue), .blob(value))
    }

    func remove(_ subject: Subject) throws {
        try database.run("DELETE FROM notes WHERE subject = ?", .text(subject.rawValue))
    }

    /// Stores a checksum of the recovery wrapper, so that a backup can check it without the device key. Returns whether
    /// it changed.
    @discardableResult
    func storeRescueChecksum(_ rescue: [UInt8]) throws -> Bool {
        guard try value(.rescueChecksum) != Self.checksum(of: rescue) else { return false }
        try set(.rescueChecksum, to: Self.checksum(of: rescue))
        return true
    }

    /// Also true if no checksum is stored.
    func matchesRescueChecksum(_ rescue: [UInt8]) throws -> Bool {
        try value(.rescueChecksum).map { $0 == Self.checksum(of: rescue) } ?? true
    }

    /// Whether this is the file that Mortise wrote, rather than a copy of it.
    func isOriginalFile(at path: String) throws -> Bool { try value(.file) == Files.identity(of: path) }

    func markAsOriginal(at path: String) throws { try set(.file, to: Files.identity(of: path)) }

    private static func checksum(of rescue: [UInt8]) -> [UInt8] {
        ByteWriter.bytes { $0.i64(Checksum.of(rescue, after: 0)) }
    }

    func copy(to copy: NotesTable) throws {
        for subject in Subject.allCases { if let value = try value(subject) { try copy.set(subject, to: value) } }
    }
}
