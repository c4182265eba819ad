import Glibc
import MortiseEngine
import Synchronization

/// Finds and runs the plugins of one vault's owner. It is for Mortise's agent, and is no part of the promised API.
@_spi(Agent)
public final class PluginHost: Sendable {
    /// What tells one version of a file from the next.
    private struct Version: Equatable {
        let path: String
        let stamp: [Int]
    }

    private let folders: PluginFolders
    private let account: (name: String, uid: uid_t)?
    private let log: @Sendable (Kind, String) -> Void
    private let descriptions = Mutex<[Kind: (Version, PluginDescription)]>([:])
    private let running = Mutex<[PluginProcess]>([])

    /// With an `account`, plugins run as that user and must be root's alone. `log` is given their standard error.
    public init(
        folders: [String], account: (name: String, uid: uid_t)?, log: @escaping @Sendable (Kind, String) -> Void
    ) {
        self.folders = PluginFolders(paths: folders)
        self.account = account
        self.log = log
    }

    /// The name in each plugin's file, whether or not it works.
    public var installed: [String] { folders.names() }

    /// The file that a kind would be run from, if there is one.
    public func path(of kind: Kind) -> String? { folders.path(of: kind) }

    /// The plugin of this kind, or nil if there is none. Throws if it is there but cannot be used.
    public func factor(of kind: Kind) throws -> (any Factor)? {
        guard let path = folders.path(of: kind) else { return nil }
        let version = try check(path, of: kind)
        var description = descriptions.withLock { $0[kind].flatMap { $0.0 == version ? $0.1 : nil } }
        if description == nil {
            let transcript = try run(path, as: kind, .describe, vault: "", sending: [], asking: nil)
            do { description = try PluginDescription(transcript) } catch {
                throw FactorError(plugin: kind, error.message)
            }
            descriptions.withLock { $0[kind] = description.map { (version, $0) } }
        }
        return description.map { Plugin(kind: kind, title: $0.title, strength: $0.strength, path: path, host: self) }
    }

    /// Kills every plugin that is running, with its process group.
    public func stopAll() { for process in running.withLock({ $0 }) { process.kill() } }

    /// Runs one operation, and throws unless it ends with `done`.
    func run(
        _ path: String, as kind: Kind, _ operation: Operation, vault: String, sending lines: [Line],
        asking: (any Conversation)?
    ) throws -> Transcript {
        _ = try check(path, of: kind)
        let owner = try account.map { try PluginOwner(named: $0.name, uid: $0.uid) } ?? PluginOwner()
        let process = try PluginProcess(path, operation, as: owner)
        running.withLock { $0.append(process) }
        defer { running.withLock { $0.removeAll { $0 === process } } }

        let request = Line.greeting(vault: vault, user: owner.name) + lines
        let transcript = try Run(process, operation, sending: request, asking: asking).complete()
        if transcript.errors.count > 0 {
            log(kind, transcript.printsSecret ? "(withheld, since it holds a secret)" : transcript.errors.masked.text)
        }
        if let fault = transcript.fault { throw FactorError(plugin: kind, fault) }
        guard case .failed(let word, let message) = transcript.ending else { return transcript }
        throw FactorError(
            word.reason(in: operation), "[\(kind)] \(message.isEmpty ? "It failed as \"\(word)\"." : message)",
            advice: operation == .enroll ? "Nothing was enrolled." : nil)
    }

    private func check(_ path: String, of kind: Kind) throws(FactorError) -> Version {
        var file = stat()
        guard stat(path, &file) == 0, file.st_mode & S_IFMT == S_IFREG, file.st_mode & 0o111 != 0 else {
            throw FactorError(.broken, "The plugin \(path) is not an executable file.", advice: "Run `chmod +x` on it.")
        }
        if account != nil, let part = PluginFolders.partOthersCanChange(in: path) {
            throw FactorError(
                .broken, "The plugin \"\(kind)\" is refused, because someone other than root can change \(part).",
                advice: "Make root its owner, and let nobody else write to it.")
        }
        return Version(
            path: path,
            stamp: [Int(truncatingIfNeeded: file.st_ino), file.st_size, file.st_ctim.tv_sec, file.st_ctim.tv_nsec])
    }
}
