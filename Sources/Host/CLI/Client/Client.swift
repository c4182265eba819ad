import Glibc
import MortiseSystem
import MortiseWire

/// Sends one command's requests to the agent, and answers the agent's prompts from the terminal or from files.
final class Client {
    /// Where the agent's pulls are answered from.
    enum Input {
        case file(Descriptor)
        /// One hidden line at the terminal.
        case typed(Prompt)
        case value(Secret)
        /// Another agent's output.
        case relayed(() throws -> Secret)
        case finished
    }

    /// A message from the agent that the caller must handle, unlike a notice or a prompt.
    enum Event {
        case data(Secret)
        case pull
        case done(Secret)
        case lent(LentDescriptor)
    }

    /// A descriptor from the agent, and the channel on which the two sides coordinate its use.
    struct LentDescriptor {
        let file: Descriptor
        let shared: Shared
        let channel: Channel

        /// Throws the request's failure.
        func receive() throws -> Message {
            let message = try channel.receive()
            if case .failure(let error) = message { throw error }
            return message
        }
    }

    private let line: Invocation
    let answers: Answers
    private var hasTransferred = false
    private var useLoan: (LentDescriptor) throws -> Void = { _ in throw disconnected }

    init(_ line: Invocation, answering answers: Answers? = nil) {
        self.line = line
        self.answers = answers ?? Answers(line)
    }

    /// Makes a request, and returns its result. With `progress`, a long transfer shows a line that starts with that
    /// verb.
    @discardableResult
    func call(
        _ request: Request, to agent: AgentLink? = nil, input: Input = .finished, progress verb: String? = nil,
        output: (Secret) throws -> Void = { _ in }
    ) throws -> Secret {
        var input = input
        defer { Interruption.restoreTerminal() }
        let channel = try begin(request, with: agent ?? AgentLink())
        let progress = Progress(verb ?? "", if: verb != nil)
        while true {
            switch try nextEvent(on: channel) {
            case .done(let result): return result
            case .data(let bytes):
                hasTransferred = true
                // Whatever reads this may be about to use the terminal itself.
                Interruption.restoreTerminal()
                try output(bytes)
                progress.advance(by: bytes.count)
            case .pull:
                reply(on: channel) {
                    let part = try pull(&input, watching: channel.socket)
                    progress.advance(by: part.count)
                    return part
                }
            case .lent(let loan):
                hasTransferred = true
                Interruption.restoreTerminal()
                // If the agent has hung up, the next read gets its last frame, which says why.
                do { try useLoan(loan) } catch is Channel.Failure {}
            }
        }
    }

    /// Makes a request that needs the vault unlocked, and for which the agent lends a descriptor.
    @discardableResult
    func borrow(_ request: Request, _ use: @escaping (LentDescriptor) throws -> Void) throws -> Secret {
        useLoan = use
        return try callUnlocked(request)
    }

    func begin(_ request: Request, with agent: AgentLink) throws -> Channel {
        var request = request
        if let way = line[.with] { request.add(.way, way) }
        for option in line.values(of: .option) { request.add(.option, option) }
        request.set(.softwareKey, if: line.has(.softwareKey))
        request.set(.force, if: line.has(.force))
        if request.operation.mayPrompt {
            request.set(.interactive, if: answers.areTyped(at: .existing))
            request.set(.interactiveNew, if: answers.areTyped(at: .new))
            request.set(.onScreen, if: answers.areOnScreen)
        }
        return try agent.send(request)
    }

    /// Shows notices and answers prompts until another message comes. Throws if the request has failed.
    func nextEvent(on channel: Channel) throws -> Event {
        while true {
            guard let message = try? channel.receive() else { throw Self.disconnected }
            switch message {
            case .done(let result): return .done(result)
            case .data(let bytes): return .data(bytes)
            case .pull: return .pull
            case .shared(let shared):
                guard let file = try? channel.receiveDescriptor() else { throw Self.disconnected }
                return .lent(LentDescriptor(file: file, shared: shared, channel: channel))
            // These are left over from a transfer that was cut short.
            case .filled, .emptied: continue
            case .failure(let error): throw error
            case .notice(let text): console.note(text)
            case .drawing(let lines): for line in lines.split(separator: "\n") { console.note(String(line)) }
            case .prompt(let prompt, let stage):
                reply(on: channel) { try answers.answer(prompt, at: stage, watching: channel.socket) }
            case .handOver(let secret, let name):
                reply(on: channel) {
                    try RecoveryKeyOutput(line).write(secret, named: name, watching: channel.socket)
                    return Secret(copying: [])
                }
            case .link, .passwordPrompt, .request, .answer, .decline, .hello: throw Self.disconnected
            }
        }
    }

    /// Makes a request that needs the vault unlocked. At a terminal, it offers to unlock first.
    @discardableResult
    func callUnlocked(_ request: Request, input: Input = .finished, output: (Secret) throws -> Void = { _ in }) throws
        -> Secret
    {
        do { return try call(request, input: input, output: output) } catch let error as MortiseError {
            // After a lock in mid-request some input may be consumed, so a retry would store only the rest.
            guard error.code == .inputNeeded, !hasTransferred, answers.areTyped(at: .existing) || answers.areOnScreen
            else { throw error }
        }
        // Another command of the same pipeline may have just asked for the password.
        if answers.areOnScreen {
            try call(Request(.unlock, [.screenOnly: ""]))
        } else if try !answers.awaitTerminal() || status().state != .unlocked {
            console.note("The vault is locked.")
            try call(Request(.unlock))
        }
        return try call(request, input: input, output: output)
    }

    func status(of agent: AgentLink? = nil) throws -> VaultStatus {
        try VaultStatus(encoded: call(Request(.status), to: agent))
    }

    /// All the output of a request that needs the vault unlocked. Nothing is returned unless it succeeds.
    func collect(_ request: Request, offeringUnlock: Bool = true) throws -> Secret {
        var output = ByteWriter()
        if offeringUnlock {
            try callUnlocked(request) { output.append($0) }
        } else {
            try call(request) { output.append($0) }
        }
        return output.written
    }

    /// Prints the lines that a request outputs, even if it then fails. In JSON they are a list under `key`.
    func showLines(
        of request: Request, as key: String, _ item: (String) -> JSON, onTerminal layOut: (([String]) -> String)? = nil
    ) throws {
        var text = ByteWriter()
        let result = Result {
            if line.has(.ifUnlocked) { return try callIfUnlocked(request) { text.append($0) } }
            try callUnlocked(request) { text.append($0) }
        }
        if text.count > 0 || (try? result.get()) != nil {
            let written = text.written
            var lines: [String] {
                written.withExposedBytes { $0.split(separator: 10).map { String(decoding: $0, as: UTF8.self) } }
            }
            if console.isJSON {
                console.add([key: .array(lines.map(item))])
            } else if let layOut, Descriptor.standardOutput.isTerminal {
                try Descriptor.standardOutput.write(layOut(lines))
            } else {
                try console.show(written)
            }
        }
        _ = try result.get()
    }

    /// Makes a request only of an agent that is running and has the vault unlocked. It never prompts.
    private func callIfUnlocked(_ request: Request, output: (Secret) throws -> Void) throws {
        var agent = try AgentLink()
        agent.mayStart = false
        do { try call(request, to: agent, output: output) } catch let error as MortiseError
            where [.inputNeeded, .unenrolled, .reconnect].contains(error.code)
        {}
    }

    static let disconnected = MortiseError(
        .unavailable, "The agent broke off: it was stopped, or the vault was locked.",
        advice: "Run `mortise status` to see where things stand, then try again.")

    /// Sends an answer, or the reason that there is none. The agent then says how the request ends.
    private func reply(on channel: Channel, with answer: () throws -> Secret) {
        let message: Message
        do { message = .answer(try answer()) } catch { message = .decline(MortiseError(error)) }
        try? channel.send(message)
    }

    private func pull(_ input: inout Input, watching agent: Descriptor) throws -> Secret {
        hasTransferred = true
        switch input {
        case .file(let file):
            return try readInput(file, upTo: Message.chunkBytes, watching: agent)
        case .typed(let prompt):
            input = .finished
            return try Terminal(on: .standardInput).askForValue(prompt, watching: agent)
        case .value(var rest):
            defer { input = .value(rest) }
            return rest.removeChunk()
        case .relayed(let next):
            return try next()
        case .finished:
            return Secret(copying: [])
        }
    }
}
