import Glibc
import MortiseEngine
@_spi(System) import MortiseSystem
import Synchronization

/// Finds and runs the plugins of one vault's owner. It is for Mortise's agent, and is no part of the promised API.
@_spi(Agent)
public final class PluginHost: FactorSource {
    static let filePrefix = "mortise-factor-"

    /// In order of precedence. They are searched each time, so a plugin is found as soon as it is installed.
    private let folders: [String]
    private let account: (name: String, uid: uid_t)?
    private let log: @Sendable (Kind, String) -> Void
    /// Each holds for as long as its plugin's file has that path and change stamp.
    private let descriptions = Mutex<[Kind: (path: String, stamp: [Int]?, description: PluginDescription)]>([:])
    private let running = Mutex<[PluginProcess]>([])

    /// With an `account`, plugins run as that user, and only root may be able to change them. `log` gets their stderr.
    public init(
        folders: [String], account: (name: String, uid: uid_t)?, log: @escaping @Sendable (Kind, String) -> Void
    ) {
        self.folders = folders
        self.account = account
        self.log = log
    }

    /// The name in each plugin's file, whether or not it works.
    public var installed: [String] {
        let files = folders.flatMap(SystemFiles.names).filter { $0.hasPrefix(Self.filePrefix) }
        return Set(files.map { String($0.dropFirst(Self.filePrefix.count)) }).sorted()
    }

    /// The file that a kind would be run from, if there is one.
    public func path(of kind: Kind) -> String? {
        var status = stat()
        return folders.map { "\($0)/\(Self.filePrefix)\(kind)" }.first { lstat($0, &status) == 0 }
    }

    /// Whether there is a file for this kind.
    public func has(_ kind: Kind) -> Bool { path(of: kind) != nil }

    /// The plugin of this kind, or nil if there is none. Throws if it is there but cannot be used.
    public func factor(of kind: Kind) throws -> (any Factor)? {
        guard let path = self.path(of: kind) else { return nil }
        try check(path, of: kind)
        return Plugin(kind: kind, description: try describe(path, as: kind), path: path, host: self)
    }

    /// Sends SIGTERM to every plugin that is running, and has each killed a second later. It waits for none.
    public func stopAll() { for process in running.withLock({ $0 }) { process.stop() } }

    /// Waits until the plugins that were stopped are gone, for a host that is about to exit.
    public func awaitStopped() { for process in running.withLock({ $0 }) { process.killUnlessEnded() } }

    /// Runs one operation, and throws unless it ends with `done`.
    func run(
        _ path: String, as kind: Kind, _ operation: Operation, vault: String, sending lines: [Line],
        asking: (any Conversation)?
    ) throws -> Transcript {
        try check(path, of: kind)
        let owner = try account.map { try PluginOwner(named: $0.name, uid: $0.uid) } ?? PluginOwner()
        let process = try PluginProcess(path, operation, as: owner)
        running.withLock { $0.append(process) }
        defer { running.withLock { $0.removeAll { $0 === process } } }

        let request =
            Line.greeting(vault: vault, user: owner.name, isInteractive: asking?.isInteractive == true) + lines
        let transcript = try PluginRun(process, operation, sending: request, asking: asking).complete()
        if transcript.errors.count > 0 {
            log(kind, transcript.printsSecret ? "(withheld, since it holds a secret)" : transcript.errors.masked.text)
        }
        if let problem = transcript.problem { throw FactorError(plugin: kind, problem) }
        guard case .failed(let word, let message) = transcript.outcome else { return transcript }
        throw FactorError(
            word.reason(in: operation), "[\(kind)] \(message.isEmpty ? "It failed as \"\(word)\"." : message)",
            advice: operation == .enroll ? "Nothing was enrolled." : nil)
    }

    private func describe(_ path: String, as kind: Kind) throws -> PluginDescription {
        let stamp = SystemFiles.changeStamp(of: path)
        if let known = descriptions.withLock({ $0[kind] }), known.path == path, known.stamp == stamp {
            return known.description
        }
        let transcript = try run(path, as: kind, .describe, vault: "", sending: [], asking: nil)
        let description: PluginDescription
        do { description = try PluginDescription(transcript) } catch { throw FactorError(plugin: kind, error.message) }
        descriptions.withLock { $0[kind] = (path, stamp, description) }
        return description
    }

    private func check(_ path: String, of kind: Kind) throws(FactorError) {
        var file = stat()
        guard stat(path, &file) == 0, file.st_mode & S_IFMT == S_IFREG, file.st_mode & 0o111 != 0 else {
            throw FactorError(.broken, "The plugin \(path) is not an executable file.", advice: "Run `chmod +x` on it.")
        }
        if account != nil, let part = partOthersCanChange(in: path) {
            throw FactorError(
                .broken, "The plugin \"\(kind)\" is refused, because someone other than root can change \(part).",
                advice: "Make root its owner, and let nobody else write to it.")
        }
    }
}
