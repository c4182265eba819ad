// What the host needs of the C library. Core has its like, but a factor sees only the public API.
import CMortiseSpawn
import Glibc
import MortiseEngine

/// A pipe. The host keeps both ends of the one that it writes to, so that it can never be sent SIGPIPE.
///
/// Unchecked because each end is closed by one thread only.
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

/// Runs `body` on a thread of its own, which nobody waits for.
func detach(_ body: @escaping @Sendable () -> Void) throws(FactorError) {
    final class Job {
        let body: @Sendable () -> Void

        init(_ body: @escaping @Sendable () -> Void) { self.body = body }
    }
    let job = Unmanaged.passRetained(Job(body))
    var thread = pthread_t()
    let start: @convention(c) (UnsafeMutableRawPointer?) -> UnsafeMutableRawPointer? = { job in
        job.map { Unmanaged<Job>.fromOpaque($0).takeRetainedValue() }?.body()
        return nil
    }
    guard pthread_create(&thread, nil, start, job.toOpaque()) == 0 else {
        job.release()
        throw FactorError(.broken, "Could not start a thread.")
    }
    pthread_detach(thread)
}

/// The names in a folder. None if it cannot be listed.
func entries(of path: String) -> [String] {
    guard let folder = opendir(path) else { return [] }
    defer { closedir(folder) }
    var names: [String] = []
    while let entry = readdir(folder) {
        names.append(
            withUnsafeBytes(of: &entry.pointee.d_name) { String(decoding: $0.prefix { $0 != 0 }, as: UTF8.self) })
    }
    return names
}
