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
        var launch = Launch(words)
        launch.variables = variables
        launch.blockedSignals = blocked
        launch.isInNewSession = !hasTerminal
        if let inherited { launch.descriptors.append((inherited.number, inherited)) }
        if let output { launch.descriptors.append((STDOUT_FILENO, output)) }
        if let output, capturesErrors { launch.descriptors.append((STDERR_FILENO, output)) }
        if let input { launch.descriptors.append((STDIN_FILENO, input)) }
        let ownMask = umask(Self.usualMask)
        defer { umask(ownMask) }
        return try launch.start()
    }
}
