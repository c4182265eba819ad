import Glibc
import MortiseSystem

/// How to start another program. What is not named here, it inherits.
package struct Launch {
    /// The program, looked for in `PATH`, and its arguments.
    private let words: [String]
    /// What the child has under each number. Nil is `/dev/null`.
    package var descriptors: [(number: Int32, file: Descriptor?)]
    /// Added to the environment. No value may hold a zero byte.
    package var variables: [(name: String, value: Secret)] = []
    package var blockedSignals: sigset_t?
    /// Whether it leaves the terminal and the session, so that it can neither prompt nor be interrupted.
    package var isInNewSession = false

    package init(_ words: [String], descriptors: [(number: Int32, file: Descriptor?)] = []) {
        self.words = words
        self.descriptors = descriptors
    }

    /// `ignored` are the signals that this program ignores only for its own sake.
    @discardableResult
    package func start(restoring ignored: [Int32] = [SIGXFSZ]) throws(SystemError) -> pid_t {
        var attributes = posix_spawnattr_t()
        var actions = posix_spawn_file_actions_t()
        posix_spawnattr_init(&attributes)
        posix_spawn_file_actions_init(&actions)
        defer {
            posix_spawnattr_destroy(&attributes)
            posix_spawn_file_actions_destroy(&actions)
            extendLifetime(descriptors)
        }
        for (number, file) in descriptors {
            if let file {
                // Copying a descriptor onto itself keeps it open across the exec.
                posix_spawn_file_actions_adddup2(&actions, file.number, number)
            } else {
                posix_spawn_file_actions_addopen(&actions, number, "/dev/null", O_RDWR, 0)
            }
        }
        var restored = signalSet(of: ignored)
        posix_spawnattr_setsigdefault(&attributes, &restored)
        var flags = POSIX_SPAWN_SETSIGDEF | (isInNewSession ? Self.newSessionFlag : 0)
        if var blockedSignals {
            posix_spawnattr_setsigmask(&attributes, &blockedSignals)
            flags |= POSIX_SPAWN_SETSIGMASK
        }
        posix_spawnattr_setflags(&attributes, Int16(flags))

        var process: pid_t = 0
        let code = Self.withList(of: words.map { Secret(copying: $0.utf8) }) { arguments in
            Self.withList(of: environment) { posix_spawnp(&process, words[0], &actions, &attributes, arguments, $0) }
        }
        guard code == 0 else { throw SystemError(code: code, action: "run \(words[0].quoted)") }
        return process
    }

    /// `POSIX_SPAWN_SETSID`, which Swift does not import.
    private static let newSessionFlag: Int32 = 0x80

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
