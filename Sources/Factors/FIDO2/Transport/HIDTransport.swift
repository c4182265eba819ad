import CMortiseFido2
import Glibc
@_spi(System) import MortiseSystem

/// Carries libfido2's HID reports to and from a key, and gives up on a time-out or when the user cancels.
///
/// It replaces libfido2's own hidraw code, which leaks its descriptor to child processes, may sleep for twenty seconds
/// on a key that is in use, and can be interrupted only from a second thread.
final class HIDTransport {
    private enum Phase {
        case opening, repeating, open
    }

    private static let reportLength = 64
    private static let keepalive: UInt8 = 0xbb

    /// Why a read or write failed in this turn. libfido2 passes on only that it failed.
    private(set) var failure: KeyError?

    var cancellation: Cancellation
    let queue: KeyQueue
    let endpoint: Endpoint
    private var isWindingDown = false
    private var deadline = ContinuousClock.now

    /// The start of a report. A socket may deliver one in pieces.
    private var partial: [UInt8] = []

    /// The channel last written to. Reports on any other are meant for another program.
    private var channel: [UInt8] = []

    /// The reports of the key's last answer while it was being opened, which is its answer to getInfo.
    private var infoReports: [[UInt8]] = []
    private var phase = Phase.opening

    init(to address: String, unless cancellation: Cancellation) throws(KeyError) {
        endpoint = try Endpoint(address)
        queue = KeyQueue(for: address)
        self.cancellation = cancellation
    }

    /// Opens `device` over this link, which must outlive it. Returns libfido2's status.
    func attach(to device: OpaquePointer?) -> Int32 {
        var functions = fido_dev_io_t(
            open: { name in name.flatMap { UInt(String(cString: $0)) }.flatMap(UnsafeMutableRawPointer.init) },
            close: { _ in },
            read: { transport, start, count, _ in
                HIDTransport.at(transport)?.read(into: .init(start: start, count: count)) ?? -1
            },
            write: { transport, start, count in
                HIDTransport.at(transport)?.write(Array(UnsafeBufferPointer(start: start, count: count))) ?? -1
            })
        let status = fido_dev_set_io_functions(device, &functions)
        guard status == FIDO_OK else { return status }
        defer { phase = .open }
        // The path is all that libfido2 hands to `open`, so it carries this object's address.
        return fido_dev_open(device, String(UInt(bitPattern: Unmanaged.passUnretained(self).toOpaque())))
    }

    /// Replays the cached getInfo answer to `call`. libfido2 sends getInfo as it opens a key, but hides the answer.
    func replayingInfo(to call: () -> Int32) -> Int32 {
        phase = .repeating
        defer { phase = .open }
        return call()
    }

    private static func at(_ address: UnsafeMutableRawPointer?) -> HIDTransport? {
        address.map { Unmanaged<HIDTransport>.fromOpaque($0).takeUnretainedValue() }
    }

    /// Waits for exclusive use of the key, then sets the deadline to `duration` from now.
    func beginTurn(lasting duration: Duration) throws(KeyError) {
        failure = nil
        isWindingDown = false
        try queue.waitForTurn(unless: cancellation)
        do throws(KeyError) {
            allow(Timeouts.otherTouch)
            while !endpoint.lock() {
                try checkDeadline(else: .busy)
                usleep(2000)
            }
            allow(Timeouts.answer)
            try checkDeadline(else: .noAnswer)
            try discardBacklog()
        } catch {
            endTurn()
            throw error
        }
        allow(duration)
    }

    /// Makes the turn last `duration` from now.
    func allow(_ duration: Duration) { deadline = .now + duration }

    /// Allows one last short exchange to withdraw a request, even after a time-out or cancellation.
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
    private func discardBacklog() throws(KeyError) {
        while try nextReport() != nil { try checkDeadline(else: .noAnswer) }
    }

    /// Fills `buffer` with a report. libfido2 is given no time-out, so the turn's is the only limit.
    private func read(into buffer: UnsafeMutableBufferPointer<UInt8>) -> Int32 {
        if phase == .repeating {
            guard !infoReports.isEmpty, buffer.count == Self.reportLength else { return -1 }
            return Int32(buffer.update(fromContentsOf: infoReports.removeFirst()))
        }
        do throws(KeyError) {
            while buffer.count == Self.reportLength {
                // Checked even while reports flow, or endless keepalives would hold the thread for ever.
                try checkDeadline(else: .noAnswer)
                if let report = try nextReport() {
                    if isBusyError(report) { throw .busy }
                    if asksForTouch(report), !isWindingDown { queue.noteBlinking() }
                    if phase == .opening, report.starts(with: channel), report[4] != Self.keepalive {
                        infoReports.append(report)
                    }
                    return Int32(buffer.update(fromContentsOf: report))
                }
                endpoint.pollOnce(for: POLLIN, or: wakeup)
            }
        } catch {
            failure = error
        }
        return -1
    }

    private func write(_ numberedReport: [UInt8]) -> Int32 {
        if phase == .repeating { return Int32(clamping: numberedReport.count) }
        infoReports = []
        channel = Array(numberedReport.dropFirst().prefix(4))
        var rest = endpoint.framing(numberedReport)
        do throws(KeyError) {
            while true {
                rest = rest.dropFirst(try endpoint.send(rest))
                if rest.isEmpty { return Int32(clamping: numberedReport.count) }
                try checkDeadline(else: .noAnswer)
                endpoint.pollOnce(for: POLLOUT, or: wakeup)
            }
        } catch {
            failure = error
            return -1
        }
    }

    private func nextReport() throws(KeyError) -> [UInt8]? {
        partial += try endpoint.receive(atMost: Self.reportLength - partial.count)
        guard partial.count == Self.reportLength else { return nil }
        defer { partial = [] }
        return partial
    }

    /// Ignored while winding down: it has already rung, and would make every `poll` return at once.
    private var wakeup: WakeupSignal? { isWindingDown ? nil : cancellation.wakeup }

    private func checkDeadline(else timeout: KeyError) throws(KeyError) {
        if !isWindingDown, cancellation.isCancelled() { throw .cancelled }
        if .now >= deadline { throw timeout }
    }

    /// Whether this is CTAPHID_ERROR with ERR_CHANNEL_BUSY, which libfido2 would report as a garbled answer.
    private func isBusyError(_ report: [UInt8]) -> Bool { report.starts(with: channel + [0xbf, 0, 1, 0x06]) }

    /// Whether this is CTAPHID_KEEPALIVE with STATUS_UPNEEDED.
    private func asksForTouch(_ report: [UInt8]) -> Bool { report.starts(with: channel + [Self.keepalive, 0, 1, 2]) }
}
