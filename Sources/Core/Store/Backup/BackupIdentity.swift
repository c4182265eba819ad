/// Which vault and state a backup is of. Its first bytes say so, unencrypted.
struct BackupIdentity {
    let vaultID: [UInt8]
    /// A restored vault has another ID, but keeps its recovery key.
    let recoverySalt: [UInt8]
    /// Nil in format 1, and for a vault that is still in format 1.
    let state: ContentState?

    init(of rescue: RecoveryWrapper, state: ContentState?) {
        vaultID = rescue.generation.vaultID
        recoverySalt = rescue.recovery.salt
        self.state = state
    }

    init(from reader: inout ByteReader) throws {
        vaultID = try reader.bytes()
        recoverySalt = try reader.bytes()
        state = try reader.optional(ContentState.init(from:))
    }

    /// Nil unless `start` is that of a backup in a known format.
    init?(ofBackupStartingWith start: Secret) {
        guard start.withExposedBytes({ $0.starts(with: BackupOrigin.signature) }) else { return nil }
        var reader = ByteReader(start.withExposedBytes { Secret(copying: $0.dropFirst(BackupOrigin.signature.count)) })
        do {
            // The format, and the length of the rest of the preamble.
            switch (try reader.u32(), try reader.u32()).0 {
            case 1: try self.init(fromRescueIn: &reader)
            case BackupFormat.version: try self.init(from: &reader)
            default: return nil
            }
        } catch {
            return nil
        }
    }

    private init(fromRescueIn reader: inout ByteReader) throws {
        vaultID = try reader.bytes()
        // The key ID, and the recovery enrolment's ID, kind and options.
        _ = (try reader.bytes(), try reader.text(), try reader.text(), try reader.pairs())
        recoverySalt = try reader.bytes()
        state = nil
    }

    func write(to writer: inout ByteWriter) {
        writer.bytes(vaultID)
        writer.bytes(recoverySalt)
        writer.optional(state) { $1.write(to: &$0) }
    }

    /// How this backup relates to the vault that has `rescue` and `lineage`, whose newest state comes first.
    func relation(toVaultWith rescue: RecoveryWrapper, lineage: [ContentState]) -> BackupRelation {
        if let state, let reached = lineage.first(where: { $0.branch == state.branch }) {
            return state == lineage.first ? .current : state.changes <= reached.changes ? .ancestor : .diverged
        }
        return vaultID == rescue.generation.vaultID || recoverySalt == rescue.recovery.salt ? .diverged : .otherVault
    }
}
