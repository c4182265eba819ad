import Glibc
import MortiseCore
import MortiseWire

/// What happened to one vault. No label gets in, and the name of a record, field or document only encrypted.
final class EventLog: Sendable {
    /// Stands on both sides of an encrypted name. Everywhere else in a line it is escaped.
    static let tokenMark: Character = "\t"

    private let events: LogFile
    /// Apart, so that no number of writes pushes out an unlock or a miss.
    private let changes: LogFile

    /// `stem` is the path of its files, without their endings.
    init(stem: String) {
        events = LogFile(path: stem + ".log")
        changes = LogFile(path: stem + ".changes")
    }

    func add(_ event: VaultEvent) {
        switch event {
        case .provisioned: append("vault created")
        case .recovered: append("recovered with the recovery key")
        case .rebound(let protection): append("moved to a device key in \(protection.rawValue)")
        case .opened(let way, let purpose, let factors):
            append("\(purpose) by \(way), with \(factors.map { "\($0.kind) \($0.id)" }.joined(separator: " and "))")
        case .missed(let kind, let id): append("wrong secret for \(kind) \(id)")
        case .enrolled(let kind, let id): append("enrolled \(kind) \(id)")
        case .removed(let kind, let id): append("removed \(kind) \(id)")
        case .invalidated(let kind, let id): append("invalidated \(kind) \(id)")
        case .rotated(let damaged): append("keys rotated" + (damaged > 0 ? ", \(damaged) damaged set aside" : ""))
        case .rebuilt: append("damaged database rebuilt, and kept beside the new one")
        case .copyRepaired(let count):
            append("the folder was copied during writes: \(count.counting("document")) took the version in the copy")
        case .olderCopyFound: append("an older copy of the vault was put back")
        case .locked: append("locked")
        case .lockedWhenIdle: append("locked when idle")
        case .lockedAfterSleep: append("locked after sleep")
        case .wentStale(let error): if error.cause != .revoked { append("stale: \(error.message)") }
        case .checkedIn(let hasNewPolicy): append("checked in" + (hasNewPolicy ? ", with a new policy" : ""))
        case .signedIn: append("signed in")
        case .synchronized(let summary): append("synchronized: \(summary)")
        case .revoked: append("this device was revoked by its authority")
        case .erased:
            events.erase()
            changes.erase()
            append("vault destroyed")
        }
    }

    /// Notes how a request ended: well, or with `failure`.
    func add(_ operation: Request.Operation, from uid: uid_t, failure: MortiseError.Code?) {
        append("\(operation.rawValue) for uid \(uid): \(failure.map { "\($0)" } ?? "done")")
    }

    /// Hands its files to another log, in place of that one's own.
    func move(to other: EventLog) {
        events.move(to: other.events)
        changes.move(to: other.changes)
    }

    func add(failedCheckIn error: MortiseError) { append("check-ins are failing: \(error.message)") }

    /// Notes a plugin's standard error, which its host has bounded, a line at a time.
    func add(printed text: String, by kind: Kind) {
        for line in text.split(whereSeparator: \.isNewline).prefix(Limits.loggedPluginLines) {
            append("plugin \(kind) printed: \(line)")
        }
    }

    /// Notes a write or a removal. `parts` are plain text and encrypted names by turns.
    func add(change parts: [String]) { changes.append(parts.map(\.inert).joined(separator: String(Self.tokenMark))) }

    /// The lines that are kept, oldest first. They are merged, not sorted, since the clock may have been set back.
    func lines() throws -> [LogFile.Line] {
        var pending = try changes.lines()[...]
        var merged: [LogFile.Line] = []
        for event in try events.lines() {
            let earlier = pending.prefix { ($0.time, $0.microseconds) < (event.time, event.microseconds) }
            merged += earlier + [event]
            pending = pending.dropFirst(earlier.count)
        }
        return merged + pending
    }

    private func append(_ text: String) { events.append(text.inert) }
}
