import Glibc
import MortiseCore
import MortiseWire

/// The log of one vault. It holds no factor's label, and the names of records, fields and documents only encrypted.
final class EventLog: Sendable {
    /// Delimits an encrypted name. Anywhere else in a line, this character is escaped.
    static let tokenMark: Character = "\t"

    private let events: LogFile
    /// A separate file, so that no number of writes can push an unlock or a wrong guess out of the log.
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
        case .sessionKeysHeld: break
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

    /// Logs how a request ended. `failure` is nil for success.
    func add(_ operation: Request.Operation, from uid: uid_t, failure: MortiseError.Code?) {
        append("\(operation.rawValue) for uid \(uid): \(failure.map { "\($0)" } ?? "done")")
    }

    /// Moves this log's files over those of another log.
    func move(to other: EventLog) {
        events.move(to: other.events)
        changes.move(to: other.changes)
    }

    func add(failedCheckIn error: MortiseError) { append("check-ins are failing: \(error.message)") }

    /// Logs a plugin's standard error, a line at a time. The plugin host has limited its length.
    func add(printed text: String, by kind: Kind) {
        for line in text.split(whereSeparator: \.isNewline).prefix(Limits.loggedPluginLines) {
            append("plugin \(kind) printed: \(line)")
        }
    }

    /// Logs a write or a removal. In `parts`, plain text and encrypted names alternate.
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
