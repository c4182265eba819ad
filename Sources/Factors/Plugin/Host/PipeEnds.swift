import CMortiseSpawn
import Glibc
import MortiseEngine
@_spi(System) import MortiseSystem

/// A pipe. The host keeps both ends of the one that it writes to, so that it can never be sent SIGPIPE.
///
/// `Sendable` is unchecked because each end is closed by one thread only.
final class PipeEnds: @unchecked Sendable {
    private(set) var reading: Int32
    private(set) var writing: Int32

    init() throws(FactorError) {
        var ends: [Int32] = [-1, -1]
        guard mortise_pipe(&ends) == 0 else { throw FactorError(failedCall: "make a pipe") }
        reading = ends[0]
        writing = ends[1]
    }

    deinit {
        close(reading)
        closeWriting()
    }

    func closeWriting() { if writing >= 0 { close(exchange(&writing, with: -1)) } }
}

extension FactorError {
    init(failedCall action: String) { self.init(.broken, "Could not \(action): \(String(cString: strerror(errno))).") }
}

/// Runs `body` on a new thread that nobody waits for. A failure counts as the factor's, so that it costs no try.
func detach(_ body: @escaping @Sendable () -> Void) throws(FactorError) {
    do { try startDetachedThread(body) } catch { throw FactorError(.broken, "Could not start a thread.") }
}
