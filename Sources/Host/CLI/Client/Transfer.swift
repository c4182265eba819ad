import CMortiseLinux
import Glibc
import MortiseSystem
import MortiseWire

/// The client's end of a document on its way to or from the agent.
///
/// The client's file may be of any type, and may block for ever. The transfer stops waiting as soon as the agent hangs
/// up, which it does on a lock. The file is not made non-blocking, since other processes share its flags.
final class Transfer {
    private static let tick = timeval(tv_sec: 0, tv_usec: 100_000)
    private static let longBytes = 16 << 20
    /// The largest pipe buffer that the kernel allows by default.
    private static let pipeBytes: Int32 = 1 << 20
    private static let nothingTyped = MortiseError(
        .badInput, "Nothing was typed, so nothing was stored.",
        advice: "Name a file: `mortise doc put NAME FILE`. For an empty document, name /dev/null.")

    private let loan: Client.LentDescriptor
    private let window: Window
    private let sharedMemory: SharedMemoryTransfer
    private var moved = 0

    init(_ loan: Client.LentDescriptor, _ direction: Window.Direction) throws {
        self.loan = loan
        window = try Window(mapping: loan.file, direction)
        sharedMemory = SharedMemoryTransfer(window, send: { try loan.channel.send($0) }, receive: loan.receive)
        // A periodic SIGALRM with an empty handler interrupts a blocked read or write.
        var action = sigaction()
        action.__sigaction_handler.sa_handler = { _ in }
        sigaction(SIGALRM, &action, nil)
        Self.setTimer(to: Self.tick)
    }

    deinit { Self.setTimer(to: timeval()) }

    func send(_ file: Descriptor) throws {
        defer { window.wipe() }
        let status = try file.status()
        let total = status.isRegularFile ? status.st_size - lseek(file.number, 0, SEEK_CUR) : 0
        let progress = Progress("Storing", of: total > 0 ? total : nil, if: !file.isTerminal)
        try sharedMemory.produce { slot in
            let count: Int
            do { count = try move(file, when: POLLIN, "read") { read(file.number, slot.start, slot.count) } } catch let
                error as SystemError
            {
                throw MortiseError(unreadable: error)
            }
            // An accidental Ctrl-D must not replace the old version.
            if moved == 0, file.isTerminal { throw Self.nothingTyped }
            progress.advance(by: count)
            return count
        }
    }

    /// A pipe or a file gets the exact bytes. A terminal gets whole lines, with control characters escaped.
    func receive(into file: Descriptor) throws {
        var shown = file.isTerminal ? InertStream() : nil
        let progress = Progress("Reading", of: loan.shared.size, if: shown == nil)
        try sharedMemory.consume { bytes in
            if shown != nil {
                guard let text = try window.copy(of: bytes)?.withExposedBytes({ shown?.next($0) }) else {
                    throw Channel.Failure.closed
                }
                try text.withExposedBytes { try write($0, to: file) }
            } else {
                try write(bytes, to: file)
            }
            progress.advance(by: bytes.count)
        }
        if let shown { try file.write(shown.rest) }
    }

    private func write(_ bytes: UnsafeRawBufferPointer, to file: Descriptor) throws {
        var done = 0
        while done < bytes.count {
            done += try move(file, when: POLLOUT, "write to") {
                Glibc.write(file.number, bytes.start + done, bytes.count - done)
            }
        }
    }

    private func move(_ file: Descriptor, when event: Int32, _ verb: String, _ call: () -> Int) throws -> Int {
        while true {
            guard !loan.channel.isHungUp else { throw Channel.Failure.closed }
            let count = call()
            if count >= 0 {
                // With the default pipe buffer, a long transfer would spend its time on context switches.
                if moved < Self.longBytes, moved + count >= Self.longBytes {
                    mortise_widen_pipe(file.number, Self.pipeBytes)
                }
                moved += count
                return count
            }
            let error = SystemError(code: errno, action: "\(verb) \(file.name)")
            // The agent has freed the shared memory, and its next frame says why.
            if error.code == EFAULT { throw Channel.Failure.closed }
            guard error.code == EINTR || error.code == EAGAIN else { throw error }
            if error.code == EAGAIN { _ = try waitForAny([(loan.channel.socket, 0), (file, event)]) }
        }
    }

    private static func setTimer(to period: timeval) {
        var timer = itimerval(it_interval: period, it_value: period)
        setitimer(__itimer_which_t(ITIMER_REAL.rawValue), &timer, nil)
    }
}
