import CMortiseBus
import CMortiseLinux
import Glibc
import MortiseBus
import MortiseCore
import MortiseWire

/// Keeps the agent connected to logind, on a bus that may be absent, start late or restart. It never polls for the bus.
final class LogindWatch {
    /// A socket's file is there a moment before its bus listens. Each retry waits twice as long as the one before.
    private static let firstRetry = Duration.milliseconds(20)
    private static let retries = 9

    private let agent: Agent
    private let address = Bus.systemAddress
    private lazy var library = {
        let library = mortise_load_bus()?.pointee
        if library == nil { warn("libsystemd is missing, so no vault locks with the screen or before sleep.") }
        return library
    }()
    private var logind: Logind?
    private let logouts: LogoutDetector?
    /// While there is no connection, this becomes readable when the bus's socket may have appeared.
    private var arrivals: Descriptor?
    private var failures = 0

    /// The uptime at which to call `attend` even if `source` is not ready.
    private(set) var deadline: Duration?

    init(_ agent: Agent) {
        self.agent = agent
        logouts = agent.settings.isSystem ? nil : LogoutDetector(uid: geteuid())
        connect()
    }

    var source: pollfd { logind?.source ?? pollfd(fd: arrivals?.number ?? -1, events: Int16(POLLIN), revents: 0) }

    /// Does the work that is due. `isReady` says whether `source` is ready.
    func attend(isReady: Bool) {
        let isDue = deadline.map { $0 <= Machine.uptime } == true
        guard isReady || isDue else { return }
        guard let logind else {
            if isReady {
                failures = 0
                arrivals = nil
            }
            return connect()
        }
        do {
            deadline = try logind.attend() ? .zero : nil
        } catch {
            if logind.isEstablished { failures = 0 }
            self.logind = nil
            retryLater()
        }
    }

    /// Becomes readable when logind has noted a change in a user's state.
    ///
    /// logind sends no signal when a session starts to close, and the agent's own process keeps the session from
    /// ending.
    static func watchUsers() -> Descriptor? {
        let folder = "/run/systemd/users"
        return .watching([folder], for: IN_MOVED_TO | IN_DELETE)
    }

    func checkForLogout() {
        try? logind?.checkForLogout()
        if logind != nil { deadline = .zero }
    }

    /// Retries a connection that no file event would trigger. Each request calls this, and only a request unlocks a
    /// vault.
    func connectIfGivenUp() {
        if logind == nil, deadline == nil, failures > 0 || arrivals == nil { connect() }
    }

    private func connect() {
        deadline = nil
        if isSocketMissing { watchForSocket() }
        // Checked again, since the socket may have appeared before the watch began.
        if isSocketMissing { return failures = 0 }
        guard let library else { return arrivals = nil }
        logind = try? Logind(bus: Bus(address: address, library: library), agent: agent, logouts: logouts)
        guard logind != nil else { return retryLater() }
        arrivals = nil
        deadline = .zero
    }

    private func retryLater() {
        deadline = failures < Self.retries ? Machine.uptime + Self.firstRetry * (1 << failures) : nil
        failures = min(failures + 1, Self.retries)
        watchForSocket()
    }

    private var isSocketMissing: Bool { socketPath.map { access($0, F_OK) != 0 } ?? false }

    /// Nil unless the address is that of one socket in the file system, with nothing escaped.
    private var socketPath: String? {
        guard address.hasPrefix("unix:"), !address.contains(";"), !address.contains("%") else { return nil }
        let pair = address.dropFirst("unix:".count).split(separator: ",").first { $0.hasPrefix("path=/") }
        return pair.map { String($0.dropFirst("path=".count)) }
    }

    /// Watches the socket's folder, or the nearest one above it that exists.
    private func watchForSocket() {
        guard arrivals == nil, var folder = socketPath, let watch = Descriptor.watching([], for: 0) else { return }
        repeat {
            folder = Files.parent(of: folder)
        } while inotify_add_watch(watch.number, folder, UInt32(IN_CREATE | IN_MOVED_TO)) < 0 && folder != "/"
        arrivals = watch
    }
}

/// Writes a warning for the administrator to standard error, which systemd sends to the journal.
func warn(_ text: String) { try? Descriptor.standardError.write(text + "\n") }
