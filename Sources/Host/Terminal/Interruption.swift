import Glibc
import MortiseSystem
import MortiseWire

/// Cleans up when a signal ends the command: restores echo, removes a half-written file, and completes the JSON.
///
/// The variables are unchecked because the command has one thread. The handlers make only async-signal-safe calls.
package enum Interruption {
    package static let error = MortiseError(.cancelled, "Cancelled.")

    /// Whether this program has prompted. If so, what was typed since then was meant for it.
    nonisolated(unsafe) static var hasPrompted = false

    private nonisolated(unsafe) static var terminal: Int32 = -1
    private nonisolated(unsafe) static var usualMode = termios()
    private nonisolated(unsafe) static var promptMode = termios()
    private nonisolated(unsafe) static var unfinishedFile: UnsafeMutablePointer<CChar>?
    private nonisolated(unsafe) static var lastOutput: UnsafeMutablePointer<CChar>?

    package static func install(json: Bool) {
        if json { setLastOutput(JSON(["error": error.json]).text + "\n") }
        for number in [SIGINT, SIGTERM, SIGHUP, SIGQUIT] { handleUnlessIgnored(number) { Interruption.end(by: $0) } }
        // A shell turns echo back on when it suspends a job.
        signal(SIGCONT) { _ in
            if Interruption.terminal >= 0 { tcsetattr(Interruption.terminal, TCSANOW, &Interruption.promptMode) }
        }
    }

    /// Sets what Ctrl-C writes to standard output.
    package static func setLastOutput(_ text: String?) { lastOutput = text.flatMap { strdup($0) } }

    package static func setUnfinishedFile(_ path: String?) { unfinishedFile = path.flatMap { strdup($0) } }

    package static func removeUnfinishedFile() { if let unfinishedFile { unlink(unfinishedFile) } }

    /// Puts the terminal in line mode, with echo on or off, until ``restoreTerminal()``.
    ///
    /// Echo is not restored after each prompt, or a second secret that is typed early would show. Returns whether this
    /// had to wait for another command's prompt.
    @discardableResult
    static func prepareTerminal(_ device: Descriptor, hidden: Bool) throws -> Bool {
        var hasWaited = false
        if terminal < 0 {
            hasWaited = try TerminalLock.acquire()
            try systemCall("read the terminal's settings") { tcgetattr(device.number, &usualMode) }
        }
        promptMode = usualMode
        promptMode.c_lflag |= tcflag_t(ICANON | ISIG)
        promptMode.c_iflag |= tcflag_t(ICRNL)
        if hidden { promptMode.c_lflag &= ~tcflag_t(ECHO | ECHONL) }
        terminal = device.number
        try systemCall("turn the terminal's echo off") { tcsetattr(device.number, TCSANOW, &promptMode) }
        return hasWaited
    }

    static var hasTerminal: Bool { terminal >= 0 }

    package static func restoreTerminal() {
        guard hasTerminal else { return }
        tcsetattr(exchange(&terminal, with: -1), TCSANOW, &usualMode)
        TerminalLock.release()
    }

    private static func end(by number: Int32) {
        if terminal >= 0 {
            // Flushing, so that half a secret is not left for the shell to read.
            tcsetattr(terminal, TCSAFLUSH, &usualMode)
            var newline = UInt8(ascii: "\n")
            _ = write(terminal, &newline, 1)
        }
        removeUnfinishedFile()
        guard number == SIGINT else {
            signal(number, SIG_DFL)
            raise(number)
            return
        }
        if let lastOutput { _ = write(STDOUT_FILENO, lastOutput, strlen(lastOutput)) }
        _exit(Int32(MortiseError.Code.cancelled.rawValue))
    }
}
