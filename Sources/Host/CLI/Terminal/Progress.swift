import Glibc
import MortiseSystem

/// A progress line on the terminal for a long transfer. It is erased when the transfer ends.
final class Progress {
    private static let quietStart = Duration.milliseconds(500)
    private static let interval = Duration.milliseconds(200)
    /// A smaller transfer is slow only if it waits for a person, who may be using the terminal.
    private static let leastBytes = 1 << 20

    private let verb: String
    private let total: Int?
    private let isWanted: Bool
    private var done = 0
    private var start: Duration?
    private var lastDrawn: Duration?

    init(_ verb: String, of total: Int? = nil, if isWanted: Bool = true) {
        self.verb = verb
        self.total = total
        self.isWanted = isWanted && Descriptor.standardError.isTerminal
    }

    deinit { if lastDrawn != nil { try? Descriptor.standardError.write("\r\u{1b}[K") } }

    func advance(by count: Int) {
        guard isWanted else { return }
        let now = Machine.uptime
        let start = start ?? now
        self.start = start
        done += count
        guard done >= Self.leastBytes, now >= lastDrawn.map({ $0 + Self.interval }) ?? start + Self.quietStart else {
            return
        }
        // A background job must not write over the foreground job's output.
        guard case let front = tcgetpgrp(STDERR_FILENO), front < 0 || front == getpgrp() else { return }
        lastDrawn = now
        let share = total.map { " of \($0.asSize) (\(min(100, done * 100 / max(1, $0)))%)" } ?? ""
        let speed = done / Int(max(1, (now - start).milliseconds)) * 1000
        try? Descriptor.standardError.write("\r\(verb) \(done.asSize)\(share), \(speed.asSize)/s\u{1b}[K")
    }
}
