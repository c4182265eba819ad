import CMortiseFido2
import Glibc

/// Carries libfido2's reports to and from a key, and gives up when time is out or the person cancels.
///
/// It serves hidraw too, in place of libfido2's own code, which leaks its descriptor to child processes, may sleep
/// for twenty seconds on a key that is in use, and can be interrupted only from a second thread.
final class Link {
    private enum Phase {
        case opening, repeating, open
    }

    private static let reportLength = 64
    private static let keepalive: UInt8 = 0xbb

    /// Why this turn's reading or writing failed. libfido2 reports only that it did.
    private(set) var fault: Fault?

    var cancellation: Cancellation
    let queue: Queue
    private let endpoint: Endpoint
    private var isWindingDown = false
    private var deadline = ContinuousClock.now

    /// The start of a report. A socket may deliver one in pieces.
    private var partial: [UInt8] = []

    /// The channel last written to. Reports on any other are meant for another program.
    private var channel: [UInt8] = []

    /// The last answer that the key gave while it was opened, which is the one to getInfo.
    private var greeting: [[UInt8]] = []
    private var phase = Phase.opening

    var mark: [UInt8] { endpoint.mark }

    init(to address: String, unless cancellation: Cancellation) throws(Fault) {
        endpoint = try Endpoint(address)
        queue = Queue(for: address)
        self.cancellation = cancellation
    }

    /// Opens `device` over this link, which must outlive it. Returns libfido2's status.
    func attach(to device: OpaquePointer?) -> Int32 {
        var functions = fido_dev_io_t(
            open: { name in name.flatMap { UInt(String(cString: $0)) }.flatMap(UnsafeMutableRawPointer.init) },
            close: { _ in },
            read: { link, start, count, _ in Link.at(link)?.read(into: .init(start: start, count: count)) ?? -1 },
            write: { link, start, count in
                Link.at(link)?.write(Array(UnsafeBufferPointer(start: start, count: count))) ?? -1
            })
        let status = fido_dev_set_io_functions(device, &functions)
        guard status == FIDO_OK else { return status }
        defer { phase = .open }
        // The path is all that libfido2 hands to `open`, so it carries this object's address.
        return fido_dev_open(device, String(UInt(bitPattern: Unmanaged.passUnretained(self).toOpaque())))
    }

    /// Answers `call` from memory. libfido2 asks for getInfo as it opens a key, but keeps the answer to itself.
    func repeatingGreeting(to call: () -> Int32) -> Int32 {
        phase = .repeating
        defer { phase = .open }
        return call()
    }

    private static func at(_ address: UnsafeMutableRawPointer?) -> Link? {
        address.map { Unmanaged<Link>.fromOpaque($0).takeUnretainedValue() }
    }

    /// Waits to have the key alone, and allows `duration` for what follows.
    func beginTurn(lasting duration: Duration) throws(Fault) {
        fault = nil
        isWindingDown = false
        try queue.waitForTurn(unless: cancellation)
        do throws(Fault) {
            allow(Timeouts.anothersTouch)
            while !endpoint.lock() {
                try checkPatience(else: .busy)
                usleep(2000)
            }
            allow(Timeouts.answer)
            try checkPatience(else: .silent)
            try discardBacklog()
        } catch {
            endTurn()
            throw error
        }
        allow(duration)
    }

    /// Makes the turn last `duration` from now.
    func allow(_ duration: Duration) { deadline = .now + duration }

    /// Allows a last, short exchange, whatever has ended the turn.
    func windDown() {
        isWindingDown = true
        queue.noteWindingDown()
        allow(Timeouts.windDown)
    }

    func endTurn() {
        endpoint.unlock()
        queue.leave()
    }

    /// hidraw copies other programs' answers to every reader, and drops new ones once its queue is full.
    private func discardBacklog() throws(Fault) {
        while try nextReport() != nil { try checkPatience(else: .silent) }
    }

    /// Fills `buffer` with a report. libfido2 is given no time-out, so the turn's is the only limit.
    private func read(into buffer: UnsafeMutableBufferPointer<UInt8>) -> Int32 {
        if phase == .repeating {
            guard !greeting.isEmpty, buffer.count == Self.reportLength else { return -1 }
            return Int32(buffer.update(fromContentsOf: greeting.removeFirst()))
        }
        do throws(Fault) {
            while buffer.count == Self.reportLength {
                // Checked even while reports flow, or endless keepalives would hold the thread for ever.
                try checkPatience(else: .silent)
                if let report = try nextReport() {
                    if isBusyError(report) { throw .busy }
                    if asksForTouch(report), !isWindingDown { queue.noteBlinking() }
                    if phase == .opening, report.starts(with: channel), report[4] != Self.keepalive {
                        greeting.append(report)
                    }
                    return Int32(buffer.update(fromContentsOf: report))
                }
                endpoint.glance(for: POLLIN, or: wakeup)
            }
        } catch {
            fault = error
        }
        return -1
    }

    private func write(_ numberedReport: [UInt8]) -> Int32 {
        if phase == .repeating { return Int32(clamping: numberedReport.count) }
        greeting = []
        channel = Array(numberedReport.dropFirst().prefix(4))
        var rest = endpoint.framing(numberedReport)
        do throws(Fault) {
            while true {
                rest = rest.dropFirst(try endpoint.send(rest))
                if rest.isEmpty { return Int32(clamping: numberedReport.count) }
                try checkPatience(else: .silent)
                endpoint.glance(for: POLLOUT, or: wakeup)
            }
        } catch {
            fault = error
            return -1
        }
    }

    private func nextReport() throws(Fault) -> [UInt8]? {
        partial += try endpoint.receive(atMost: Self.reportLength - partial.count)
        guard partial.count == Self.reportLength else { return nil }
        defer { partial = [] }
        return partial
    }

    /// Once it has been heard, it would only keep the thread from sleeping.
    private var wakeup: WakeupSignal? { isWindingDown ? nil : cancellation.wakeup }

    private func checkPatience(else timeout: Fault) throws(Fault) {
        if !isWindingDown, cancellation.isCancelled() { throw .cancelled }
        if .now >= deadline { throw timeout }
    }

    /// Whether this is CTAPHID_ERROR with ERR_CHANNEL_BUSY, which libfido2 would report as a garbled answer.
    private func isBusyError(_ report: [UInt8]) -> Bool { report.starts(with: channel + [0xbf, 0, 1, 0x06]) }

    /// Whether this is CTAPHID_KEEPALIVE with STATUS_UPNEEDED.
    private func asksForTouch(_ report: [UInt8]) -> Bool { report.starts(with: channel + [Self.keepalive, 0, 1, 2]) }
}
