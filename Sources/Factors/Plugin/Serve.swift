import CMortiseLinux
import Glibc
import MortiseEngine

/// Makes this program a plugin for `factor`: it answers the one operation that it was run for, and exits.
///
/// Install the program as `mortise-factor-KIND`. Whatever the factor prints goes to the vault's log. The protocol
/// carries no ``Conversation/handOver(_:named:)``, no minimum length and no other enrolments' states.
public func serve(_ factor: some Factor) -> Never {
    // The Swift runtime's crash handlers would print registers and memory, and so put secrets in the log.
    for fatal in [SIGQUIT, SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGSEGV] { signal(fatal, SIG_DFL) }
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

    /// The protocol does not say whether a person is present, and a script has no extra line to confirm a secret.
    var isInteractive: Bool { false }

    var isCancelled: Bool {
        var entry = pollfd(fd: input, events: 0, revents: 0)
        return poll(&entry, 1, 0) > 0
    }

    func say(_ text: String) { send(Line("say", text: text)) }

    func ask(_ prompt: Prompt) throws -> Secret {
        send(Line(prompt.isSecret ? "ask-secret" : "ask", text: prompt.text))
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
        while case let line = try receive(), line.verb != "go" {
            switch line.verb {
            case "vault": vaultID = line.value()?.text ?? ""
            case "option": options[line.word() ?? ""] = line.value(1)?.text
            case "state": state = line.value()?.bytes ?? []
            default: break
            }
        }
        switch operation {
        case .describe:
            return [
                Line("protocol", Line.protocolVersion), Line("title", text: factor.title),
                Line("strength", factor.strength.rawValue),
            ]
        case .enroll:
            let made = try factor.enroll(EnrollmentRequest(conversation: self, options: options, vaultID: vaultID))
            return [Line("secret", value: made.secret), Line("state", value: Secret(copying: made.state))]
        case .derive: return [Line("secret", value: try factor.derive(state: state, asking: self))]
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
