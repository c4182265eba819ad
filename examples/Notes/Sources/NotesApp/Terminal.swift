import Glibc
import MortiseCore

/// Asks on standard error and reads a line of standard input, so that a person or a script can answer.
struct Terminal: Conversation {
    private static let controlC: UInt8 = 3
    private static let lineFeed = UInt8(ascii: "\n")

    var isInteractive: Bool { isatty(STDIN_FILENO) == 1 }

    func say(_ text: String) { tell(text + "\n") }

    func ask(_ prompt: Prompt) throws -> Secret {
        for (number, choice) in zip(1..., prompt.choices) { say("\(number): \(choice)") }
        var usual = termios()
        guard tcgetattr(STDIN_FILENO, &usual) == 0 else { return try readAnswer() }
        var asking = usual
        if prompt.isSecret { asking.c_lflag &= ~tcflag_t(ECHO) }
        // Ctrl-C ends the line instead of the program, so that the echo is always put back.
        asking.c_lflag = asking.c_lflag & ~tcflag_t(ISIG) | tcflag_t(ECHONL)
        withUnsafeMutableBytes(of: &asking.c_cc) { $0[Int(VEOL)] = Self.controlC }
        tcsetattr(STDIN_FILENO, TCSANOW, &asking)
        defer { tcsetattr(STDIN_FILENO, TCSAFLUSH, &usual) }
        tell("\(prompt.text): ")
        return try readAnswer()
    }

    func handOver(_ secret: Secret, named name: String) throws {
        say("\(name): write this down, and keep it safe.")
        try show(secret)
    }

    /// Writes a secret to standard output, without making a `String` of it.
    func show(_ secret: Secret) throws {
        let written = secret.withExposedBytes { write(STDOUT_FILENO, $0.baseAddress, $0.count) }
        guard written == secret.count, write(STDOUT_FILENO, "\n", 1) == 1 else {
            throw MortiseError(.failed, "Cannot write to standard output.")
        }
    }

    private func tell(_ text: String) { _ = write(STDERR_FILENO, text, text.utf8.count) }

    /// Reads byte by byte into wiped memory, since a buffer would keep a copy.
    private func readAnswer() throws -> Secret {
        try Secret(capacity: 1025) { line in
            for count in line.indices {
                guard read(STDIN_FILENO, line.baseAddress?.advanced(by: count), 1) == 1 else {
                    if count > 0 { return count }
                    throw MortiseError(.inputNeeded, "An answer is needed, and the input has ended.")
                }
                if line[count] == Self.controlC { throw MortiseError(.cancelled, "Cancelled.") }
                if line[count] == Self.lineFeed { return count }
            }
            throw MortiseError(.badInput, "A line holds at most 1,024 bytes.")
        }
    }
}
