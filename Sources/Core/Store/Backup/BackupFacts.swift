/// What a database says of its last backup, and whether it can be written at all.
struct BackupFacts: Sendable {
    private var lastBackup: Int64?
    private var hasChangedSince = false
    private var isWritable = true

    init() {}

    init(of store: Store) throws {
        let last = try LastBackup(in: store.records.notes)
        lastBackup = last?.time
        hasChangedSince = try last == nil || last?.state != store.records.lineage.current()
        isWritable = store.isWritable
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
        // No guess can be charged. A way that needs none still opens it, for reading.
        status.state = .unavailable
        status.reason = Database.readOnly.message
        status.remedy = .readOnlyDisk
    }
}

/// The note of a vault's last backup.
struct LastBackup {
    let time: Int64
    let state: ContentState

    var encoded: [UInt8] {
        ByteWriter.bytes { writer in
            writer.i64(time)
            state.write(to: &writer)
        }
    }
}

extension LastBackup {
    init?(in notes: Notes) throws {
        guard let stored = try notes.value(.lastBackup) else { return nil }
        self = try ByteReader.decode(Secret(copying: stored)) {
            LastBackup(time: try $0.i64(), state: try ContentState(from: &$0))
        }
    }
}
