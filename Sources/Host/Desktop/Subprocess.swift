import Glibc
import MortiseSystem
import MortiseWire

/// What a terminal, a logout or `kill` sends to end a program. Work that must be finished ignores them.
let terminationSignals = [SIGHUP, SIGINT, SIGQUIT, SIGTERM]

/// Another program, found in `PATH`. It must be ended with ``wait()`` or ``kill()``, unless it is to outlive this one.
struct Subprocess {
    private let id: pid_t

    /// A stream that is not given is `/dev/null`. With `isDetached`, so is standard error.
    init(
        _ words: [String], setting variables: [String: String] = [:], input: Descriptor? = nil,
        output: Descriptor? = nil, isDetached: Bool = false
    )
        throws(SystemError)
    {
        var launch = Launch(words, descriptors: [(STDIN_FILENO, input), (STDOUT_FILENO, output)])
        if isDetached { launch.descriptors.append((STDERR_FILENO, nil)) }
        launch.variables = variables.map { ($0, Secret(copying: $1.utf8)) }
        launch.isInNewSession = isDetached
        id = try launch.start(restoring: [SIGPIPE, SIGXFSZ] + (isDetached ? terminationSignals : []))
    }

    /// Returns whether it succeeded.
    @discardableResult
    func wait() -> Bool {
        var status: Int32 = -1
        _ = try? systemCall("wait") { waitpid(id, &status, 0) }
        return status == 0
    }

    func kill() {
        Glibc.kill(id, SIGKILL)
        wait()
    }
}
