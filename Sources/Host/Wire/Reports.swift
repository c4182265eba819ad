import MortiseBase

/// A result that travels in a `done` frame.
package protocol Report {
    init(from reader: inout ByteReader) throws
    func write(to writer: inout ByteWriter)
}

extension Report {
    package var encoded: Secret { ByteWriter.secret(write) }

    package init(encoded: Secret) throws { self = try ByteReader.decode(encoded, Self.init(from:)) }
}

extension Array: Report where Element: Report {
    package init(from reader: inout ByteReader) throws { self = try reader.list(Element.init(from:)) }

    package func write(to writer: inout ByteWriter) { writer.list(self) { $1.write(to: &$0) } }
}

/// One finding of `doctor` or `plugin check`.
package struct Finding: Report, Sendable {
    package enum Level: String, Sendable {
        case ok, note, problem
    }

    package let level: Level
    package let message: String
    package let hint: String?

    package init(_ level: Level, _ message: String, hint: String? = nil) {
        self.level = level
        self.message = message
        self.hint = hint
    }

    package init(_ level: Level, _ error: any Error) {
        let error = MortiseError(error)
        self.init(level, error.message, hint: error.hint)
    }

    package init(from reader: inout ByteReader) throws {
        self.init(try reader.choice(), try reader.text(), hint: try reader.optional { try $0.text() })
    }

    package func write(to writer: inout ByteWriter) {
        writer.text(level.rawValue)
        writer.text(message)
        writer.optional(hint) { $0.text($1) }
    }
}

/// A kind of factor that the agent has, or a plugin that it cannot use.
package struct InstalledKind: Report, Sendable {
    package let kind: String
    package var title: String?
    package var strength: String?
    /// Nil for a factor that is built in.
    package var path: String?
    package var problem: MortiseError?

    package init(kind: String) { self.kind = kind }

    package init(from reader: inout ByteReader) throws {
        kind = try reader.text()
        title = try reader.optional { try $0.text() }
        strength = try reader.optional { try $0.text() }
        path = try reader.optional { try $0.text() }
        problem = try reader.optional(MortiseError.init(from:))
    }

    package func write(to writer: inout ByteWriter) {
        writer.text(kind)
        for text in [title, strength, path] { writer.optional(text) { $0.text($1) } }
        writer.optional(problem) { $1.write(to: &$0) }
    }
}

/// A vault that the system agent has.
package struct VaultDirectoryEntry: Report, Sendable {
    /// The name of its folder.
    package let slot: String
    package let name: String
    package let uid: Int
    /// Whether an account still has both that name and that UID.
    package let hasAccount: Bool

    package init(slot: String, name: String, uid: Int, hasAccount: Bool) {
        self.slot = slot
        self.name = name
        self.uid = uid
        self.hasAccount = hasAccount
    }

    package init(from reader: inout ByteReader) throws {
        self.init(
            slot: try reader.text(), name: try reader.text(), uid: try reader.u32(), hasAccount: try reader.flag())
    }

    package func write(to writer: inout ByteWriter) {
        for text in [slot, name] { writer.text(text) }
        writer.u32(uid)
        writer.flag(hasAccount)
    }
}

extension FactorStatus: Report {
    package init(from reader: inout ByteReader) throws {
        self.init(id: try reader.text(), kind: Kind(try reader.text()), label: try reader.text())
        state = try reader.choice()
        reason = try reader.optional { try $0.text() }
        triesLeft = try reader.optional { try $0.u32() }
        retryAfter = try reader.optional { try $0.u32() }
        vouchesForLogin = try reader.flag()
        isEnoughAlone = try reader.flag()
        options = try reader.pairs()
    }

    package func write(to writer: inout ByteWriter) {
        for text in [id, kind.description, label, state.rawValue] { writer.text(text) }
        writer.optional(reason) { $0.text($1) }
        for number in [triesLeft, retryAfter] { writer.optional(number) { $0.u32($1) } }
        writer.flag(vouchesForLogin)
        writer.flag(isEnoughAlone)
        // The other options may be too large for a frame, and no client uses them.
        writer.pairs(options.filter { $0.key == "uv" })
    }
}

extension VaultStatus: Report {
    package init(from reader: inout ByteReader) throws {
        self.init(state: try reader.choice(), protection: try reader.choice())
        reason = try reader.optional { try $0.text() }
        remedy = try reader.optional { .advice(try $0.text()) }
        factors = try Array(from: &reader)
        ways = try reader.list { try $0.text() }
        idleLockSeconds = try reader.optional { try $0.u32() }
        isFollowingPaused = try reader.flag()
        managed = try reader.optional(ManagedStatus.init(from:))
        // An agent of 0.1.0, which may outlive an upgrade, sends no further fields.
        guard reader.remaining > 0 else { return }
        lastBackup = try reader.optional { try $0.i64() }
        hasChangedSinceBackup = try reader.flag()
        overdueBackupSeconds = try reader.optional { Int(try $0.i64()) }
        holdsSessionKeys = try reader.flag()
        conditions = try reader.list { try $0.text() }
        spareWays = try reader.list { try $0.text() }
        incompleteSpareWays = try reader.list { try $0.text() }
    }

    package func write(to writer: inout ByteWriter) {
        for text in [state.rawValue, protection.rawValue] { writer.text(text) }
        for text in [reason, remedy?.hint] { writer.optional(text) { $0.text($1) } }
        factors.write(to: &writer)
        writer.list(ways) { $0.text($1) }
        writer.optional(idleLockSeconds) { $0.u32($1) }
        writer.flag(isFollowingPaused)
        writer.optional(managed) { $1.write(to: &$0) }
        writer.optional(lastBackup) { $0.i64($1) }
        writer.flag(hasChangedSinceBackup)
        writer.optional(overdueBackupSeconds) { $0.i64(Int64($1)) }
        writer.flag(holdsSessionKeys)
        for texts in [conditions, spareWays, incompleteSpareWays] { writer.list(texts) { $0.text($1) } }
    }
}

extension ManagedStatus: Report {
    package init(from reader: inout ByteReader) throws {
        self.init(
            authority: try reader.text(), account: try reader.text(), device: try reader.text(),
            lastChecked: try reader.span(), lastSynchronized: try reader.optional { try $0.span() },
            expiresAt: try reader.span(), secondsLeft: try reader.u32(), vouchesForLogin: try reader.flag())
    }

    package func write(to writer: inout ByteWriter) {
        for text in [authority, account, device] { writer.text(text) }
        writer.span(lastChecked)
        writer.optional(lastSynchronized) { $0.span($1) }
        writer.span(expiresAt)
        writer.u32(secondsLeft)
        writer.flag(vouchesForLogin)
    }
}

extension SyncSummary: Report {
    package init(from reader: inout ByteReader) throws {
        self.init()
        records = try reader.u32()
        documents = try reader.u32()
        removed = try reader.u32()
    }

    package func write(to writer: inout ByteWriter) {
        for count in [records, documents, removed] { writer.u32(count) }
    }
}

/// The result of `tie`: what can now log the user in.
package struct Ties: Report, Sendable {
    package let factors: [FactorStatus]
    /// A managed vault's account, and its authority.
    package let signIn: ManagedStatus?
    /// Whether the recovery key is tied too, for login lines that have the option `recovery`.
    package let hasRecoveryKey: Bool

    package init(factors: [FactorStatus], signIn: ManagedStatus?, hasRecoveryKey: Bool) {
        self.factors = factors
        self.signIn = signIn
        self.hasRecoveryKey = hasRecoveryKey
    }

    package init(from reader: inout ByteReader) throws {
        self.init(
            factors: try Array(from: &reader), signIn: try reader.optional(ManagedStatus.init(from:)),
            hasRecoveryKey: try reader.flag())
    }

    package func write(to writer: inout ByteWriter) {
        factors.write(to: &writer)
        writer.optional(signIn) { $1.write(to: &$0) }
        writer.flag(hasRecoveryKey)
    }
}

extension MortiseError: Report {
    package init(from reader: inout ByteReader) throws {
        guard let code = Code(rawValue: try reader.u8()) else { throw ByteReader.malformed }
        self.init(code, try reader.text(), advice: try reader.text())
    }

    package func write(to writer: inout ByteWriter) {
        writer.u8(code.rawValue)
        writer.text(message)
        writer.text(hint)
    }
}
