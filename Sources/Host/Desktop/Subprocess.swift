import Glibc
import MortiseSystem
import MortiseWire

/// Another program, found in `PATH`. It must be ended with ``wait()`` or ``kill()``, unless it is to outlive this one.
struct Subprocess {
    private var id: pid_t = 0

    /// A stream that is not given is `/dev/null`. With `isDetached`, so is standard error.
    init(_ words: [String], input: Descriptor? = nil, output: Descriptor? = nil, isDetached: Bool = false)
        throws(SystemError)
    {
        var actions = posix_spawn_file_actions_t()
        var attributes = posix_spawnattr_t()
        posix_spawn_file_actions_init(&actions)
        posix_spawnattr_init(&attributes)
        let arguments = words.map { strdup($0) } + [nil]
        defer {
            posix_spawn_file_actions_destroy(&actions)
            posix_spawnattr_destroy(&attributes)
            for argument in arguments { free(argument) }
            extendLifetime((input, output))
        }
        for (number, stream) in zip(Int32(0)..., [input, output] + (isDetached ? [nil] : [])) {
            if let stream {
                posix_spawn_file_actions_adddup2(&actions, stream.number, number)
            } else {
                posix_spawn_file_actions_addopen(&actions, number, "/dev/null", O_RDWR, 0)
            }
        }
        var ignoredHere = signalSet(of: [SIGPIPE, SIGXFSZ])
        posix_spawnattr_setsigdefault(&attributes, &ignoredHere)
        posix_spawnattr_setflags(&attributes, Int16(POSIX_SPAWN_SETSIGDEF) | (isDetached ? spawnInNewSession : 0))
        let code = posix_spawnp(&id, words[0], &actions, &attributes, arguments, environ)
        guard code == 0 else { throw SystemError(code: code, action: "run \(words[0].quoted)") }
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
