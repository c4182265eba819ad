import MortiseSystem
import MortiseWire

/// `backup --into DIR`. It removes only files with a dated name, and only if this vault descends from them.
struct BackupFolder {
    static let usualCount = 10

    private struct Entry {
        let name: DatedName
        let start: [UInt8]
        let relation: BackupRelation
    }

    let path: String
    let agent: BackupClient

    func update(keeping count: Int) throws {
        guard !path.isEmpty else {
            throw MortiseError(.badInput, "The folder's name is empty.", advice: "Give --into a folder.")
        }
        do { try Files.makeFolder(path) } catch { throw MortiseError(unwritableBackup: error) }
        let entries = try self.entries()
        let own = entries.filter { $0.relation == .current || $0.relation == .ancestor }
        let unchanged = try own.last { $0.relation == .current }.flatMap(confirm)
        let (latest, summary) = try unchanged ?? write()
        agent.record(backupStartingWith: latest.start)
        console.note(
            unchanged == nil
                ? "The backup is written to \(file(latest.name)), with \(summary.contents)."
                : "Nothing has changed since \(file(latest.name)), which is whole.")

        let surplus = own.map(\.name).filter { $0 != latest.name }.dropLast(count - 1).map(file)
        for file in surplus { try Files.remove(file) }
        try BackupDraft.removeAbandoned(in: path)
        if !surplus.isEmpty { console.note("Removed \(surplus.count.counting("older backup")).") }
        for entry in entries where entry.relation == .diverged {
            console.note("\(file(entry.name)) may hold something that this vault lacks, so it is kept.")
        }
        console.add(summary.counts)
        console.add([
            "file": .string(file(latest.name)), "written": .bool(unchanged == nil),
            "removed": .array(surplus.map(JSON.string)),
        ])
    }

    /// The dated backups that can be read, oldest first.
    private func entries() throws -> [Entry] {
        try Files.names(in: path).compactMap(DatedName.init(fileName:)).sorted().compactMap { name in
            guard (try? Files.status(of: file(name)))?.isRegularFile == true,
                let start = try? BackupClient.start(ofFileAt: file(name))
            else { return nil }
            return Entry(name: name, start: start, relation: try agent.relation(toBackupStartingWith: start))
        }
    }

    /// Checks an existing backup of the present state. Nil if the backup or the vault has been damaged since.
    private func confirm(_ entry: Entry) throws -> (Entry, BackupSummary)? {
        guard try agent.isIntact(file(entry.name)) else {
            console.note(
                "\(file(entry.name)) is damaged, or cannot be checked without the device key, so the backup is made anew."
            )
            return nil
        }
        let summary = try agent.dryRun()
        return summary.damage == nil ? (entry, summary) : nil
    }

    /// Throws if the vault is damaged, once the rest of it is stored.
    private func write() throws -> (Entry, BackupSummary) {
        let draft = BackupDraft(in: path)
        let (summary, start) = try agent.backUp(to: draft.write)
        try draft.sync()
        let name = DatedName(at: Machine.wallTime, among: try Files.names(in: path))
        let target = file(name) + (summary.damage == nil ? "" : DatedName.partialEnding)
        try draft.move(to: target)
        try summary.checkWhole(at: target)
        return (Entry(name: name, start: start, relation: .current), summary)
    }

    private func file(_ name: DatedName) -> String { (path.hasSuffix("/") ? path : path + "/") + name.text }
}
