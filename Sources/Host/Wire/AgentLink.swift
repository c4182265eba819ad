import CMortiseLinux
import Glibc
import MortiseSystem

/// Finds the agent that serves this user, and starts a personal one where none is running.
package struct AgentLink {
    package let layout: Layout
    /// If this is false, a vault with no agent running counts as locked.
    package var mayStart = true
    /// Whose personal agent is meant.
    private var owner = geteuid()
    private let isSystem: Bool

    package init() throws {
        let found = try Layout.ofCaller()
        self.init(to: found.layout, isSystem: found.isSystem)
    }

    package init(to layout: Layout, isSystem: Bool) {
        self.layout = layout
        self.isSystem = isSystem
    }

    /// The agent of the user who ran `sudo`. Root does not start another user's agent.
    package init(ofSudoUser uid: uid_t) throws {
        if let home = Self.home(of: uid) { setenv("HOME", home, 1) }
        try self.init()
        owner = uid
        mayStart = isSystem
    }

    /// Sends a request, and returns the channel on which the agent will answer it.
    package func send(_ request: Request) throws -> Channel {
        let socket = request.operation == .fill ? layout.fillSocket : layout.socket
        if layout.isChangingOwner, request.operation != .checkPlugin {
            guard mayStart else { throw Self.notRunning }
            // An agent that is running there serves the former data folder, which has no vault.
            _ = try stop()
        }
        for _ in 1...5 {
            let channel =
                try request.operation == .checkPlugin
                ? AgentProgram.startHelper("--check-plugin")
                : connect(to: socket) ?? start(reaching: socket, for: request.operation)
            guard let version = try handshake(channel, with: request) else {
                Machine.pause(milliseconds: 20)
                continue
            }
            guard version == wireVersion else { throw MortiseError(otherWireVersion: version) }
            return channel
        }
        throw noAnswer
    }

    /// Stops the agent and waits until it is gone. False if there was none.
    package func stop() throws -> Bool {
        guard let channel = try connect(to: layout.socket) else { return false }
        let pid = try channel.peer().pid
        // The pidfd is opened before the stop, so that it cannot refer to a later process with the same ID.
        let process = (try? systemCall("watch") { mortise_pidfd_open(pid) }).map { Descriptor($0, name: "the agent") }
        if try handshake(channel, with: Request(.stop)) != wireVersion, !isSystem, pid > 0 {
            kill(pid, SIGTERM)
        } else if case .failure(let error)? = try? channel.receive(within: Limits.Wait.agent) {
            throw error
        }
        guard let process else {
            // From another PID namespace, the only sign of the agent's exit is that it releases its lock.
            let lock = try Descriptor(path: layout.agentLock)
            try systemCall("wait for the agent") { flock(lock.number, LOCK_SH) }
            return withExtendedLifetime(lock) { true }
        }
        guard try waitForAny([(process, POLLIN)], until: Machine.uptime + Limits.Wait.agentExit) != nil else {
            throw noAnswer
        }
        return true
    }

    /// Sends the request, and returns the agent's wire version. Nil if the agent was exiting, and has not read it.
    private func handshake(_ channel: Channel, with request: Request) throws -> Int? {
        // An agent that rejects the request may have sent its reason and closed its end already.
        do { try channel.send(.request(request), within: Limits.Wait.agent) } catch is Channel.Failure {}
        do { if case .hello(let version) = try channel.receive(within: Limits.Wait.agent) { return version } } catch {
            if case Channel.Failure.closed = error { return nil }
        }
        throw noAnswer
    }

    /// Only local accounts are found, since a static program cannot load the modules that ask a directory.
    private static func home(of uid: uid_t) -> String? {
        guard let accounts = fopen("/etc/passwd", "re") else { return nil }
        defer { fclose(accounts) }
        while let entry = fgetpwent(accounts)?.pointee {
            if entry.pw_uid == uid { return String(cString: entry.pw_dir) }
        }
        return nil
    }

    private static let notRunning = MortiseError(.inputNeeded, "The vault is locked.", remedy: .unlock)

    private var noAnswer: MortiseError {
        MortiseError(
            .unavailable, "No agent answers at \(layout.socket).",
            advice: isSystem
                ? "As root, run `systemctl restart mortised`."
                : "Try again. If it is still silent, end your `mortised` process; the next command starts another.")
    }

    /// Nil if nothing listens there.
    private func connect(to socket: String) throws -> Channel? {
        let channel: Channel
        do { channel = Channel(try UnixSocket.connect(to: socket)) } catch {
            if error.isMissing || error.code == ECONNREFUSED { return nil }
            if error.code == EAGAIN { throw noAnswer }
            throw MortiseError(.unavailable, "\(error)", advice: "Check MORTISE_HOME, and that its folder is yours.")
        }
        // Secrets go only to root, or to a process that is this user's anyway.
        guard case let peer = try channel.peer().uid, peer == 0 || peer == owner && !isSystem else {
            throw MortiseError(
                .unavailable, "The agent at \(socket) is another user's.", advice: "Use a MORTISE_HOME of your own.")
        }
        return channel
    }

    private func start(reaching socket: String, for operation: Request.Operation) throws -> Channel {
        guard mayStart else { throw Self.notRunning }
        guard !isSystem else { throw noAnswer }
        if layout.isReadOnly {
            if operation.has(.worksWithoutSocket) { return try AgentProgram.startHelper("--serve-once") }
            throw MortiseError(
                .unavailable, "The agent could not start, since \(layout.state) is read-only, or is not yours.",
                advice:
                    "Make it writable. Meanwhile `mortise backup FILE` works, and with MORTISE_HOME set to a new folder, "
                    + "so does `mortise restore FILE`.")
        }
        do {
            // Commands that start together take turns here, and all but the first then find the agent running.
            try Files.makeFolder(layout.state)
            let turn = try Descriptor(path: layout.state)
            defer { extendLifetime(turn) }
            try systemCall("lock \(layout.state)") { flock(turn.number, LOCK_EX) }
            if let channel = try connect(to: socket) { return channel }
            guard try turn.status().st_uid == geteuid() else { throw noAnswer }
            let errorText = try AgentProgram.start()
            if let channel = try connect(to: socket) { return channel }
            throw errorText.isEmpty
                ? noAnswer : MortiseError(.unavailable, "The agent could not start.", advice: errorText)
        } catch let error as SystemError {
            throw MortiseError(
                .unavailable, "The agent could not start. \(error)",
                advice: "Check that \(layout.state) can be written, and that mortised is installed beside mortise.")
        }
    }
}
