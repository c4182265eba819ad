import CMortiseLinux
import Glibc
import MortiseEngine
import Synchronization

private let isTerminated = Atomic(false)

/// Makes this program a plugin for `factor`: it answers the one operation that it was run for, and exits.
///
/// Install the program as `mortise-factor-KIND`. Whatever the factor prints goes to the vault's log. The protocol
/// carries no ``Conversation/handOver(_:named:)`` and no minimum length. SIGTERM turns ``Conversation/isCancelled`` true,
/// and the factor then has a second to withdraw what it has asked for.
public func serve(_ factor: some Factor) -> Never {
    // The Swift runtime's crash handlers would print registers and memory, and so put secrets in the log.
    for fatal in [SIGQUIT, SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGSEGV] { signal(fatal, SIG_DFL) }
    _ = isTerminated.load(ordering: .relaxed)
    signal(SIGTERM) { _ in isTerminated.store(true, ordering: .relaxed) }
    // `CommandLine` finds no arguments once a library that the factor links has set a variable.
    guard let word = mortise_argument(1), mortise_argument(2) == nil,
        let operation = Operation(rawValue: String(cString: word))
    else {
        let usage = "This is a factor plugin, which Mortise runs. Try it with `mortise plugin check PATH`.\n"
        _ = Secret(copying: usage.utf8).writingSome(to: STDERR_FILENO)
        exit(2)
    }
    // The protocol gets a descriptor of its own, so that a stray `print` cannot break into a line.
    let output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3)
    dup2(STDERR_FILENO, STDOUT_FILENO)
    PluginServer(input: STDIN_FILENO, output: output).answer(operation, with: factor)
    exit(0)
}

/// The plugin's end of one operation. To the factor, it is the conversation.
final class PluginServer: Conversation {
    private let input: Int32
    private let output: Int32
    private var lines = LineBuffer()
    private var features: [String] = []
    /// False under a host that does not say, since a script has no extra line to confirm a secret.
    private(set) var isInteractive = false

    init(input: Int32, output: Int32) {
        self.input = input
        self.output = output
    }

    func answer(_ operation: Operation, with factor: any Factor) {
        do {
            for line in try results(of: operation, with: factor) + [Line("done")] { send(line) }
        } catch let error as FactorError {
            let message = [error.message, error.advice].compactMap { $0 }.joined(separator: " ")
            send(Line("fail", FailureWord(error.reason).rawValue, text: message))
        } catch {
            let word: FailureWord = (error as? MortiseError)?.code == .cancelled ? .cancelled : .error
            send(Line("fail", word.rawValue, text: "\(error)"))
        }
    }

    var isCancelled: Bool {
        var entry = pollfd(fd: input, events: 0, revents: 0)
        return isTerminated.load(ordering: .relaxed) || poll(&entry, 1, 0) > 0
    }

    func say(_ text: String) { send(Line("say", text: text)) }

    func show(link: String) { send(Line(features.contains("show-url") ? "show-url" : "say", text: link)) }

    func show(qrCode text: String) { send(Line(features.contains("show-qr") ? "show-qr" : "say", text: text)) }

    func ask(_ prompt: Prompt) throws -> Secret {
        let verb =
            prompt.isOneTime
            ? "ask-once" : !prompt.choices.isEmpty ? "ask-choice" : prompt.isSecret ? "ask-secret" : "ask"
        guard features.contains(verb) || !Line.features.contains(verb) else {
            throw FactorError(.broken, "This factor needs a newer Mortise, which knows `\(verb)`.")
        }
        send(Line(verb, texts: [prompt.text] + prompt.choices))
        while true {
            let line = try receive()
            if line.verb == "answer", let answer = line.value() { return answer }
            if ["answer", "cancel", "unsupported"].contains(line.verb) { throw MortiseError(.cancelled, "Cancelled.") }
        }
    }

    func handOver(_ secret: Secret, named name: String) throws {
        throw FactorError(.broken, "A plugin cannot hand a secret over.")
    }

    private func results(of operation: Operation, with factor: any Factor) throws -> [Line] {
        var vaultID = ""
        var options: [String: String] = [:]
        var state: [UInt8] = []
        var existing: [[UInt8]] = []
        var purpose = Prompt.Purpose.unlock
        while case let line = try receive(), line.verb != "go" {
            switch line.verb {
            case "vault": vaultID = line.value()?.text ?? ""
            case "option": options[line.word() ?? ""] = line.value(1)?.text
            case "state": state = line.value()?.bytes ?? []
            case "existing": existing.append(line.value()?.bytes ?? [])
            case "features": features = line.words
            case "interactive": isInteractive = line.word() == "yes"
            case "purpose": purpose = line.word().flatMap(Prompt.Purpose.init) ?? .unlock
            default: break
            }
        }
        switch operation {
        case .describe:
            return [
                Line("protocol", Line.protocolVersion), Line("title", text: factor.title),
                Line("strength", factor.strength.rawValue),
            ] + (factor.needsPerson ? [] : [Line("presence", "none")])
        case .enroll:
            let made = try factor.enroll(
                EnrollmentRequest(conversation: self, options: options, existingStates: existing, vaultID: vaultID))
            return [Line("secret", value: made.secret), Line("state", value: Secret(copying: made.state))]
        case .derive:
            let derived = try DerivationRequest(state: state, conversation: self, purpose: purpose).send(to: factor)
            let newState = derived.newState.map { Line("new-state", value: Secret(copying: $0)) }
            let newSecret = derived.newSecret.map { Line("new-secret", value: $0) }
            return [Line("secret", value: derived.secret), newState, newSecret].compactMap(\.self)
        case .probe: try factor.probe(state: state)
        case .forget: factor.forget(state: state)
        }
        return []
    }

    private func receive() throws -> Line {
        while true {
            if let line = lines.next() { return line }
            guard !lines.isAtEnd, !lines.isOverlong else { throw MortiseError(.cancelled, "The host went away.") }
            lines.fill(from: input)
        }
    }

    private func send(_ line: Line) {
        var rest: Secret? = line.encoded
        while let bytes = rest, bytes.count > 0 { rest = bytes.writingSome(to: output) }
    }
}
