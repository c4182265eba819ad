/// When a database was last backed up, and whether it is writable.
struct BackupStatus: Sendable {
    private var lastBackup: Int64?
    private var hasChangedSince = false
    private var isWritable = true

    init() {}

    init(of store: Store) throws {
        let last = try store.records.notes.value(.lastBackup).map { stored in
            try ByteReader.decode(Secret(copying: stored)) { (time: try $0.i64(), state: try ContentState(from: &$0)) }
        }
        lastBackup = last?.time
        hasChangedSince = try last == nil || last?.state != store.records.lineage.current()
        isWritable = store.isWritable
    }

    /// Stores the time of the last backup, and the state of the contents that it holds.
    static func record(_ state: ContentState, at time: Int64, in notes: NotesTable) throws {
        let note = ByteWriter.bytes { writer in
            writer.i64(time)
            state.write(to: &writer)
        }
        try notes.set(.lastBackup, to: note)
    }

    func describe(in status: inout VaultStatus, at now: ClockReading) {
        status.lastBackup = lastBackup
        status.hasChangedSinceBackup = hasChangedSince
        if let age = lastBackup.map({ Int(now.wallTime.components.seconds - $0) }),
            age >= (hasChangedSince ? Limits.changedBackupDays : Limits.backupDays) * 86400
        {
            status.overdueBackupSeconds = age
        }
        guard status.state == .locked, !isWritable else { return }
        // No guess can be counted on a read-only disk. A way that needs no guess still opens the vault for reading.
        status.state = .unavailable
        status.reason = Database.readOnly.message
        status.remedy = .readOnlyDisk
    }
}
