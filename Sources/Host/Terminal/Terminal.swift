import Glibc
import MortiseSystem
import MortiseWire

/// Asks the person at the keyboard.
package struct Terminal {
    /// The kernel keeps this much of a line, its ending included, and silently drops the rest.
    private static let lineBytes = 4096

    private let input: Descriptor
    private let output = TerminalLock.device ?? Descriptor.standardError

    /// The controlling terminal, whatever the standard streams are. Nil if there is none.
    package init?() {
        guard let device = TerminalLock.device else { return nil }
        input = device
    }

    package init(on input: Descriptor) { self.input = input }

    /// Locks the terminal for the prompts that follow. Returns whether this waited for another command's prompt.
    package func awaitTurn() throws -> Bool { try Interruption.prepareTerminal(input, hidden: true) }

    /// Reads one line. It gives up if the agent sends a message first, as it does on a lock.
    package func ask(_ prompt: Prompt, watching agent: Descriptor?) throws -> Secret {
        try Interruption.prepareTerminal(input, hidden: prompt.isSecret)
        Interruption.hasPrompted = true
        try output.write("\(prompt.text.inert): ")
        do {
            let line = try readLine(watching: agent)
            if prompt.isSecret { try output.write("\n") }
            return line
        } catch {
            tcflush(input.number, TCIFLUSH)
            try output.write("\n")
            throw error
        }
    }

    /// Asks a question until the answer is yes or no. Enter alone gives the `usual` answer.
    package func asks(_ question: String, usually usual: Bool) throws -> Bool {
        defer { Interruption.restoreTerminal() }
        while true {
            let line = try ask(Prompt("\(question) [\(usual ? "Y/n" : "y/N")]", isSecret: false), watching: nil)
            switch line.withExposedBytes({ String(decoding: $0, as: UTF8.self) }).lowercased().filter({ $0 != " " }) {
            case "": return usual
            case "y", "yes": return true
            case "n", "no": return false
            default: continue
            }
        }
    }

    /// Puts the terminal's settings back after `body`, since a program that Ctrl-C ends may leave echo off.
    package func keepingSettings<Result>(_ body: () throws -> Result) rethrows -> Result {
        var settings = termios()
        let isKnown = tcgetattr(input.number, &settings) == 0
        defer { if isKnown { tcsetattr(input.number, TCSANOW, &settings) } }
        return try body()
    }

    /// Reads a value to store. Rather than store part of a long or multi-line paste, it refuses.
    package func askForValue(_ prompt: Prompt, watching agent: Descriptor?) throws -> Secret {
        // Lock before flushing, so that the flush cannot drop what is being typed for another command.
        _ = try awaitTurn()
        // Type-ahead is most likely the next shell command. Nothing validates a value, so it would be stored.
        if !Interruption.hasPrompted { tcflush(input.number, TCIFLUSH) }
        let value = try ask(prompt, watching: agent)
        let hasMore = try waitForAny([(input, POLLIN)], until: Machine.uptime + .milliseconds(20)) != nil
        guard !hasMore, 1..<Self.lineBytes - 1 ~= value.count else {
            // The rest of a pasted secret must not reach the shell.
            tcflush(input.number, TCIFLUSH)
            throw MortiseError(
                .badInput,
                "At a terminal, a value is one line of 1 to \(Self.lineBytes - 2) bytes. Nothing was stored.",
                advice: "For any other, use a pipe or a file: `mortise put NAME FIELD < FILE`.")
        }
        return value
    }

    private func readLine(watching agent: Descriptor?) throws -> Secret {
        var line = ByteWriter()
        while true {
            let part = try readInput(input, upTo: Self.lineBytes, watching: agent)
            // Ctrl-D on an empty line.
            guard part.count > 0 else { throw Interruption.error }
            line.append(part)
            guard part.withExposedBytes({ $0.last == UInt8(ascii: "\n") }) else { continue }
            line.truncate(to: line.count - 1)
            return line.written
        }
    }
}
