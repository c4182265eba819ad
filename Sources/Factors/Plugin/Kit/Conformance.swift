import Glibc
import MortiseEngine

/// The conformance kit: the checks of `mortise plugin check`, for a factor's own tests.
///
/// It enrols and derives several times, in no vault, so a device may want several touches. Each prompt is asked once
/// and its answer used again, unless that works only once. No answer is ever wrong unless that is asked for.
/// After a hang, a rejected answer, or a failure to describe or enrol, the remaining checks are left out.
public struct Conformance {
    /// The outcome of one check.
    public struct Finding: Equatable, Sendable {
        /// What a check can show.
        public enum Verdict: Sendable {
            /// The factor behaved.
            case passed
            /// It did not.
            case failed
            /// The check does not apply, or could not be made.
            case skipped
        }

        /// The check's name, as in docs/write-a-factor.md: "stable secret".
        public let check: String

        /// What it showed.
        public let verdict: Verdict

        /// What was seen, in whole sentences.
        public let message: String

        /// How to mend it. Every failed check has this.
        public let mend: String?
    }

    /// Whether to give one wrong answer too, to see it refused. That costs a real device one of its tries.
    public var triesWrongSecret = false

    /// How long `enroll` or `derive` may run without a word to the person before it counts as hung.
    public var silenceLimit = Duration.seconds(15)

    /// Is given each line of each operation, in either direction, with secrets starred out.
    public var trace: ((String) -> Void)?

    let options: [String: String]
    private let person: any Conversation

    /// Sets up the kit to enrol with `options`. `conversation` gives the right answers to the factor's prompts.
    public init(options: [String: String] = [:], asking conversation: any Conversation) {
        self.options = options
        person = conversation
    }

    /// Checks an executable plugin. Throws only if the conversation does, or the plugin cannot be started.
    public func check(pluginAt path: String) throws -> [Finding] {
        guard let resolved = realpath(path, nil) else { throw FactorError(failedCall: "find \(path)") }
        free(resolved)
        // The plugin runs in `/`, so it needs an absolute path. Links stay unresolved, since it may use its own name.
        let absolute = path.hasPrefix("/") ? path : currentFolder() + "/" + path
        let name = String(path.split(separator: "/").last ?? "")
        let kind = Kind(
            String(name.dropFirst(name.hasPrefix(PluginHost.filePrefix) ? PluginHost.filePrefix.count : 0)).sanitized)
        let owner = PluginOwner()
        return try ConformanceRun(self, LabelledConversation(kind: kind, person: person)) {
            try PluginProcess(absolute, $0, as: owner)
        }.findings()
    }

    /// Checks a factor in this process, through ``serve(_:)``'s side of the protocol.
    ///
    /// A factor that traps takes the test down with it, and one that hangs leaves its thread behind.
    public func check(_ factor: some Factor) throws -> [Finding] {
        try ConformanceRun(self, person) { try FactorThread(factor, $0) }.findings()
    }

    private func currentFolder() -> String {
        guard let folder = getcwd(nil, 0) else { return "." }
        defer { free(folder) }
        return String(cString: folder)
    }
}

/// A factor that answers one operation on a thread, as it would in a plugin.
private struct FactorThread: Peer {
    let input: PipeEnds
    let output: PipeEnds
    let errors: PipeEnds? = nil
    private let life: PipeEnds

    init(_ factor: any Factor, _ operation: Operation) throws {
        input = try PipeEnds()
        output = try PipeEnds()
        life = try PipeEnds()
        try detach { [input, output, life] in
            PluginServer(input: input.reading, output: output.writing).answer(operation, with: factor)
            life.closeWriting()
        }
    }

    var exitNotice: Int32 { life.reading }

    /// A thread cannot be signalled. The factor learns of it when the run closes its input.
    func stop() {}

    func finish() -> String? {
        input.closeWriting()
        return nil
    }
}
