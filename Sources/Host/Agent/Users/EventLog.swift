import Glibc
import MortiseCore
import MortiseWire
import Synchronization

/// What happened to one vault. Its only free text is what plugins print and why a check-in failed, so no label or record name can get in.
final class EventLog: Sendable {
    private let path: String
    private let writing = Mutex(())

    init(path: String) { self.path = path }

    func add(_ event: VaultEvent) {
        switch event {
        case .provisioned: append("vault created")
        case .recovered: append("recovered with the recovery key")
        case .rebound(let protection): append("moved to a device key in \(protection.rawValue)")
        case .opened(let way, let purpose, _): append("\(purpose) by \(way)")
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
        case .wentStale(let cause): if cause != .revoked { append("stale: \(cause.message)") }
        case .checkedIn(let hasNewPolicy): append("checked in" + (hasNewPolicy ? ", with a new policy" : ""))
        case .signedIn: append("signed in")
        case .synchronized(let summary): append("synchronized: \(summary)")
        case .revoked: append("this device was revoked by its authority")
        case .erased:
            writing.withLock { _ in for file in [path + ".old", path] { try? Files.remove(file) } }
            append("vault destroyed")
        }
    }

    /// Notes how a request ended: well, or with `failure`.
    func add(_ operation: Request.Operation, from uid: uid_t, failure: MortiseError.Code?) {
        append("\(operation.rawValue) for uid \(uid): \(failure.map { "\($0)" } ?? "done")")
    }

    func add(failedCheckIn error: MortiseError) { append("check-ins are failing: \(error.message)") }

    /// Notes a plugin's standard error, which its host has bounded, a line at a time.
    func add(printed text: String, by kind: Kind) {
        for line in text.split(whereSeparator: \.isNewline).prefix(Limits.loggedPluginLines) {
            append("plugin \(kind) printed: \(line)")
        }
    }

    /// The lines that are kept, oldest first.
    func contents() throws -> [Secret] {
        try writing.withLock { _ in
            try [path + ".old", path].compactMap { try Files.read($0, upTo: 2 * Limits.logBytes) }
        }
    }

    /// Best effort: a log that cannot be written must not stop an unlock.
    private func append(_ text: String) {
        let line = "\(Machine.wallTime.timestamp) \(text.inert)\n"
        try? writing.withLock { _ in
            try Files.makeFolder(Files.parent(of: path))
            if try Files.size(of: path) ?? 0 >= Limits.logBytes { try Files.rename(path, to: path + ".old") }
            try Descriptor(path: path, flags: O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW).write(line)
        }
    }
}
