import CMortiseTSS
import Glibc
import MortiseEngine
@_spi(System) import MortiseSystem

/// Forwards commands from a socket to a TPM on a separate thread, because any transport can block without limit.
struct PortThread: Sendable {
    /// The errors that it can report. Instead of a response, it then sends one byte: the error's index here.
    static let failures: [TPMError] = [.absent, .notPermitted, .busy, .badAddress]

    private let address: Address
    // Unsafe only in that a pointer cannot be declared Sendable. The table is never written once it is loaded.
    private nonisolated(unsafe) let tss: TSS
    private let socket: Descriptor

    /// The thread ends once the descriptor that this returns is closed, and its last command has been answered.
    static func start(to address: Address, with tss: TSS) throws -> Descriptor {
        var ends: [Int32] = [-1, -1]
        try systemCall("make a socket") {
            socketpair(AF_UNIX, Int32(SOCK_SEQPACKET.rawValue | SOCK_CLOEXEC.rawValue), 0, &ends)
        }
        let near = Descriptor(ends[0], name: "the TPM")
        let far = Descriptor(ends[1], name: "the TPM's client")
        let thread = PortThread(address: address, tss: tss, socket: far)
        try startDetachedThread { thread.run() }
        return near
    }

    private func open() throws -> any Port {
        guard let path = address.device else { return try LibraryPort(address, tss) }
        return try DevicePort(path)
    }

    private func run() {
        // A simulator that dies must not take the process with it.
        var signals = sigset_t()
        sigemptyset(&signals)
        sigaddset(&signals, SIGPIPE)
        pthread_sigmask(SIG_BLOCK, &signals, nil)

        let port = Result(catching: open)
        while let command = try? socket.readSome(upTo: Connection.longestMessage), command.count > 0 {
            let answer: [UInt8]
            do { answer = try port.get().exchange(command) } catch {
                answer = [UInt8(Self.failures.firstIndex { $0 == error as? TPMError } ?? 0)]
            }
            try? socket.write(Secret(copying: answer))
        }
    }
}
