import CMortiseLinux
import CMortiseWipingAllocator
import Glibc
import MortiseCore
@_spi(System) import MortiseSystem
import MortiseWire

/// The agent's main thread: it accepts connections, and sleeps until something happens.
struct Server {
    private let agent: Agent
    private let lock: AgentLock
    private let listeners: [Listener]
    private let signals: Descriptor
    private let socketChanges: Descriptor?
    /// Reports changes to the accounts in the system agent, and to who is logged in in a personal agent.
    private let userChanges: Descriptor?

    /// Takes the state folder's lock, and starts listening.
    init(_ agent: Agent) throws {
        self.agent = agent
        let layout = agent.settings.layout
        let isSystem = agent.settings.isSystem
        signals = try Self.takeSignals()
        // Every user must be able to reach the system agent's socket, but none of its other files.
        try Files.makeFolder(Files.parent(of: layout.socket), mode: isSystem ? 0o755 : 0o700)
        try Files.makeFolder(layout.state)
        lock = try AgentLock(layout)
        try layout.recordOwner()
        userChanges = isSystem ? TieManager.watchAccounts() : LogindWatch.watchUsers()
        if isSystem { try Self.prepareTies(of: agent) }
        // The main socket is made last, since whoever waits for the agent looks for that.
        let mode: mode_t = isSystem ? 0o666 : 0o600
        let fill = try Listener(.fill, at: layout.fillSocket, mode: mode)
        listeners = [try Listener(.main, at: layout.socket, mode: mode), fill]
        socketChanges = .watching(listeners.map(\.path), for: IN_ATTRIB | IN_MOVE_SELF)
        if isSystem { Self.raiseFileLimit() }
        try systemCall("leave the current folder") { chdir("/") }
        // That may run plugins, and nobody's login should wait for another user's.
        try detachThread { agent.finishInterruptedWork() }
    }

    func run() throws -> Never {
        if agent.settings.isSystem { announceReadiness() }
        let logind = LogindWatch(agent)
        let sources = [signals, agent.idleTimer.descriptor, socketChanges, userChanges] + listeners.map(\.socket)
        while true {
            var entries =
                sources.map { pollfd(fd: $0?.number ?? -1, events: Int16(POLLIN), revents: 0) } + [logind.source]
            try systemCall("wait") {
                let timeout = logind.deadline.map { Int32(clamping: max(0, ($0 - Machine.uptime).milliseconds + 1)) }
                return poll(&entries, nfds_t(entries.count), timeout ?? -1)
            }
            // Every ready source is served in every round, so that a flood on one cannot starve another.
            let isReady = entries.map { $0.revents != 0 }
            if isReady[0] { stop() }
            if isReady[1] { agent.runTimers() }
            if isReady[2] {
                // With a socket gone, nobody could lock this agent or start another, so it exits.
                _ = try socketChanges?.readSome(upTo: 4096)
                if !listeners.allSatisfy(\.isReachable) { stop() }
            }
            if isReady[3] {
                _ = try userChanges?.readSome(upTo: 64 << 10)
                if agent.settings.isSystem {
                    TieManager(agent: agent).checkForDeletedAccounts()
                } else {
                    logind.checkForLogout()
                }
            }
            // Before a new request, which must find the vault locked if logind has said so.
            logind.attend(isReady: isReady[sources.count])
            if isReady[sources.count] { agent.runTimers() }
            for (listener, hasPending) in zip(listeners, isReady[4...]) where hasPending {
                listener.accept(for: agent)
                logind.connectIfGivenUp()
            }
        }
    }

    /// The first logins after an upgrade need their records, but a hung TPM must not keep the agent from starting.
    private static func prepareTies(of agent: Agent) throws {
        let finished = try WakeupSignal()
        try detachThread {
            TieManager(agent: agent).checkForDeletedAccounts()
            TieManager(agent: agent).importTies()
            finished.ring()
        }
        _ = try waitForAny([(finished.descriptor, POLLIN)], until: Machine.uptime + Limits.Wait.tiesAtStart)
    }

    /// Tells systemd, if it started this agent, that the socket listens. Logins at boot wait for that.
    private func announceReadiness() {
        guard let name = environment("NOTIFY_SOCKET") else { return }
        try? UnixSocket.send("READY=1", to: name.hasPrefix("@") ? "\0" + name.dropFirst() : name)
    }

    private func stop() -> Never {
        for listener in listeners.reversed() where listener.isReachable { unlink(listener.path) }
        agent.shutDown()
        // Other threads may be in the middle of anything, so exit handlers must not run.
        _exit(0)
    }

    private static func takeSignals() throws -> Descriptor {
        signal(SIGPIPE, SIG_IGN)
        var set = signalSet(of: [SIGTERM, SIGINT, SIGHUP])
        pthread_sigmask(SIG_SETMASK, &set, nil)
        return Descriptor(try systemCall("take signals") { signalfd(-1, &set, Int32(SFD_CLOEXEC)) }, name: "signals")
    }

    /// One user's connections, all within their limit, must not use up the descriptors of the rest.
    private static func raiseFileLimit() {
        var limit = rlimit()
        guard getrlimit(__rlimit_resource_t(RLIMIT_NOFILE.rawValue), &limit) == 0 else { return }
        limit.rlim_cur = limit.rlim_max
        setrlimit(__rlimit_resource_t(RLIMIT_NOFILE.rawValue), &limit)
    }
}
