import CMortiseBus
import CMortiseLinux
import Glibc
import MortiseCore
import MortiseWire

/// Keeps the agent in touch with logind, on a bus that may be absent, start late or restart. It never polls for one.
final class LogindWatch {
    /// A socket's file is there a moment before its bus listens. Each retry waits twice as long as the one before.
    private static let firstRetry = Duration.milliseconds(20)
    private static let retries = 9

    private let agent: Agent
    private let address = environment("DBUS_SYSTEM_BUS_ADDRESS") ?? "unix:path=/run/dbus/system_bus_socket"
    private lazy var library = {
        let library = Bus.loadLibrary()
        if library == nil { warn("libsystemd is missing, so no vault locks with the screen or before sleep.") }
        return library
    }()
    private var logind: Logind?
    private let presence: Presence?
    /// While there is no connection: becomes readable when the bus's socket may have come.
    private var arrivals: Descriptor?
    private var failures = 0

    /// When to call `attend` though `source` is not ready, as an uptime.
    private(set) var deadline: Duration?

    init(_ agent: Agent) {
        self.agent = agent
        presence = agent.settings.isSystem ? nil : Presence(uid: geteuid())
        connect()
    }

    var source: pollfd { logind?.source ?? pollfd(fd: arrivals?.number ?? -1, events: Int16(POLLIN), revents: 0) }

    /// Does what is due. `isReady` says whether `source` is.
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
    /// It sends no signal when a session begins to close, and the agent's own process keeps that from ending.
    static func watchUsers() -> Descriptor? {
        let folder = "/run/systemd/users"
        guard access(folder, F_OK) == 0, let watch = Descriptor.fileEvents(named: folder) else { return nil }
        inotify_add_watch(watch.number, folder, UInt32(IN_MOVED_TO | IN_DELETE))
        return watch
    }

    func checkForLogout() {
        try? logind?.checkForLogout()
        if logind != nil { deadline = .zero }
    }

    /// Tries again for a bus that nothing would announce. No vault is unlocked without a request, which calls this.
    func connectIfGivenUp() {
        if logind == nil, deadline == nil, failures > 0 || arrivals == nil { connect() }
    }

    private func connect() {
        deadline = nil
        if isSocketMissing { watchForSocket() }
        // Looked for again, since it may have come before the watch began.
        if isSocketMissing { return failures = 0 }
        guard let library else { return arrivals = nil }
        logind = try? Logind(bus: Bus(address: address, library: library), agent: agent, presence: presence)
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
        guard arrivals == nil, var folder = socketPath, let watch = Descriptor.fileEvents(named: folder) else { return }
        repeat {
            folder = Files.parent(of: folder)
        } while inotify_add_watch(watch.number, folder, UInt32(IN_CREATE | IN_MOVED_TO)) < 0 && folder != "/"
        arrivals = watch
    }
}

/// Tells the administrator, through the journal, of something that the agent must do without.
func warn(_ text: String) { try? Descriptor.standardError.write(text + "\n") }
