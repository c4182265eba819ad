import CMortiseLinux
import Glibc
import MortiseSystem
import MortiseWire

/// The program named after `--`, which runs on this terminal as if the shell had started it.
struct ChildProcess {
    /// The umask that this command was started with, which a child gets in place of the command's stricter one.
    /// Unchecked because the command has one thread.
    nonisolated(unsafe) static var usualMask: mode_t = 0o077

    /// The program, looked for in `PATH`, and its arguments.
    let words: [String]
    /// Environment variables to set for the child only. No value may hold a zero byte.
    var variables: [(name: String, value: Secret)] = []
    /// A descriptor that the child inherits, under the same number.
    var inherited: Descriptor?
    /// Its standard input, in place of this command's.
    var input: Descriptor?
    /// Whether ``output(upTo:)`` also returns what it writes to standard error.
    var capturesErrors = false
    /// If this is false, it cannot prompt at the terminal.
    var hasTerminal = true

    private static let forwarded = [SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2]

    /// Runs the program, and returns its status as a shell would: 128 plus the number of a signal that ended it, 127 if
    /// there is no such program, and 126 if it cannot be run.
    ///
    /// `notice` is called once if `watched` becomes readable meanwhile.
    func run(watching watched: Descriptor? = nil, notice: () -> Void = {}) throws -> Int32 {
        Interruption.restoreTerminal()
        var awaited = signalSet(of: Self.forwarded + [SIGCHLD])
        var usual = sigset_t()
        // If SIGCHLD were ignored, the kernel would discard the exit status.
        signal(SIGCHLD, SIG_DFL)
        sigprocmask(SIG_BLOCK, &awaited, &usual)
        defer { sigprocmask(SIG_SETMASK, &usual, nil) }
        let signals = Descriptor(
            try systemCall("take signals") { signalfd(-1, &awaited, Int32(SFD_CLOEXEC)) }, name: "signals")
        let process: pid_t
        do { process = try spawn(blocking: usual) } catch {
            let advice = error.isMissing ? "Check its spelling, and PATH." : nil
            console.fail(MortiseError(.failed, "\(error)", remedy: advice.map(Remedy.advice)))
            return error.isMissing ? 127 : 126
        }
        var status: Int32 = 0
        var watched = watched
        while try systemCall("wait for \(words[0].quoted)", { waitpid(process, &status, WNOHANG) }) == 0 {
            guard try waitForAny([(watched, POLLIN), (signals, POLLIN)]) == 1 else {
                watched = nil
                notice()
                continue
            }
            var details = siginfo_t()
            let number = try systemCall("wait for a signal") { sigwaitinfo(&awaited, &details) }
            // A signal from the terminal has reached the child already. Forwarding it would look like a second Ctrl-C.
            let isFromKeyboard = details.si_code > 0 && number != SIGHUP
            if number != SIGCHLD, !isFromKeyboard { kill(process, number) }
        }
        return Self.shellStatus(status)
    }

    /// Runs the program, and returns its output. A program that prints `limit` bytes is killed.
    func output(upTo limit: Int) throws(SystemError) -> (output: Secret, status: Int32) {
        Interruption.restoreTerminal()
        signal(SIGCHLD, SIG_DFL)
        var ends: [Int32] = [-1, -1]
        try systemCall("make a pipe") { pipe(&ends) }
        for end in ends { _ = fcntl(end, F_SETFD, FD_CLOEXEC) }
        let reader = Descriptor(ends[0], name: "the output of \(words[0].quoted)")
        let process = try spawn(blocking: signalSet(of: []), printingTo: Descriptor(ends[1], name: "a pipe"))
        let output = try reader.read(upTo: limit)
        if output.count == limit { kill(process, SIGKILL) }
        var status: Int32 = 0
        try systemCall("wait for \(words[0].quoted)") { waitpid(process, &status, 0) }
        return (output, Self.shellStatus(status))
    }

    private static func shellStatus(_ status: Int32) -> Int32 {
        status & 0x7f == 0 ? status >> 8 & 0xff : 128 + status & 0x7f
    }

    private func spawn(blocking blocked: sigset_t, printingTo output: Descriptor? = nil) throws(SystemError) -> pid_t {
        var attributes = posix_spawnattr_t()
        var actions = posix_spawn_file_actions_t()
        posix_spawnattr_init(&attributes)
        posix_spawn_file_actions_init(&actions)
        defer {
            posix_spawnattr_destroy(&attributes)
            posix_spawn_file_actions_destroy(&actions)
        }
        var blocked = blocked
        var ignoredHere = signalSet(of: [SIGXFSZ])
        posix_spawnattr_setsigmask(&attributes, &blocked)
        posix_spawnattr_setsigdefault(&attributes, &ignoredHere)
        posix_spawnattr_setflags(
            &attributes, Int16(POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF) | (hasTerminal ? 0 : spawnInNewSession))
        // Copying a descriptor onto itself keeps it open across the exec.
        if let inherited { posix_spawn_file_actions_adddup2(&actions, inherited.number, inherited.number) }
        if let output { posix_spawn_file_actions_adddup2(&actions, output.number, STDOUT_FILENO) }
        if capturesErrors { posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO) }
        if let input { posix_spawn_file_actions_adddup2(&actions, input.number, STDIN_FILENO) }
        defer { extendLifetime(output) }
        let ownMask = umask(Self.usualMask)
        defer { umask(ownMask) }

        var process: pid_t = 0
        let code = Self.withList(of: words.map { Secret(copying: $0.utf8) }) { arguments in
            Self.withList(of: environment) { posix_spawnp(&process, words[0], &actions, &attributes, arguments, $0) }
        }
        guard code == 0 else { throw SystemError(code: code, action: "run \(words[0].quoted)") }
        return process
    }

    private var environment: [Secret] {
        let own = sequence(first: environ) { $0 + 1 }.prefix { $0.pointee != nil }.compactMap(\.pointee)
        let kept = own.map { UnsafeRawBufferPointer(start: $0, count: strlen($0)) }.filter { entry in
            !variables.contains { entry.starts(with: "\($0.name)=".utf8) }
        }
        return kept.map { Secret(copying: $0) }
            + variables.map { name, value in
                ByteWriter.secret {
                    $0.append("\(name)=")
                    $0.append(value)
                }
            }
    }

    /// Passes `texts` to `body` as a null-terminated array of C strings, in memory that is wiped afterwards.
    private static func withList(of texts: [Secret], _ body: ([UnsafeMutablePointer<CChar>?]) -> Int32) -> Int32 {
        var joined = ByteWriter()
        let offsets = texts.map { text in
            defer {
                joined.append(text)
                joined.u8(0)
            }
            return joined.count
        }
        return joined.written.withExposedBytes { bytes in
            let start = UnsafeMutableRawPointer(mutating: bytes.start).assumingMemoryBound(to: CChar.self)
            return body(offsets.map { start + $0 } + [nil])
        }
    }
}
