import CTSS
import Glibc
import MortiseCore

/// Makes any of libtss2's TCTIs look like a character device. They block without limit, so each gets a thread.
final class Bridge {
    /// What it answers instead of a response, as one byte.
    enum Failure: UInt8 {
        case unknownAddress, unreachable

        init?(_ answer: [UInt8]) {
            guard answer.count == 1 else { return nil }
            self.init(rawValue: answer[0])
        }
    }

    private let address: Address
    private let tss: TSS
    private let socket: Descriptor

    private init(address: Address, tss: TSS, socket: Descriptor) {
        (self.address, self.tss, self.socket) = (address, tss, socket)
    }

    /// The thread ends once the descriptor that this returns is closed, and its last command has been answered.
    static func start(to address: Address, with tss: TSS) throws -> Descriptor {
        var ends: [Int32] = [-1, -1]
        try systemCall("make a socket") {
            socketpair(AF_UNIX, Int32(SOCK_SEQPACKET.rawValue | SOCK_CLOEXEC.rawValue), 0, &ends)
        }
        let (near, far) = (Descriptor(ends[0], name: "the TPM"), Descriptor(ends[1], name: "the TPM's client"))
        let bridge = Unmanaged.passRetained(Bridge(address: address, tss: tss, socket: far))
        var thread = pthread_t()
        let status = pthread_create(
            &thread, nil,
            { pointer in
                if let pointer { Unmanaged<Bridge>.fromOpaque(pointer).takeRetainedValue().run() }
                return nil
            }, bridge.toOpaque())
        guard status == 0 else {
            bridge.release()
            throw SystemError(code: status, action: "start a thread")
        }
        pthread_detach(thread)
        return near
    }

    private func run() {
        // A simulator that dies must not take the process with it.
        var signals = sigset_t()
        sigemptyset(&signals)
        sigaddset(&signals, SIGPIPE)
        pthread_sigmask(SIG_BLOCK, &signals, nil)

        var tcti: OpaquePointer?
        let opening = ResponseCode(value: tss.pointee.TctiLdr_Initialize(address.text, &tcti))
        defer { if opening.isSuccess { tss.pointee.TctiLdr_Finalize(&tcti) } }
        while let command = try? socket.readSome(upTo: Link.longestMessage), command.count > 0 {
            let failure: Failure = opening.isSuccess || opening.isTransportError ? .unreachable : .unknownAddress
            let response = opening.isSuccess ? tcti.flatMap { exchange(command, through: $0) } : nil
            try? socket.write(Secret(copying: response ?? [failure.rawValue]))
        }
    }

    private func exchange(_ command: Secret, through tcti: OpaquePointer) -> [UInt8]? {
        let calls = UnsafePointer<TSS2_TCTI_CONTEXT_COMMON_V1>(tcti).pointee
        var (response, count) = ([UInt8](repeating: 0, count: Link.longestMessage), Link.longestMessage)
        guard command.withExposedBytes({ calls.transmit(tcti, $0.count, $0.start) }) == 0,
            calls.receive(tcti, &count, &response, TSS2_TCTI_TIMEOUT_BLOCK) == 0, count > 1
        else { return nil }
        return Array(response.prefix(count))
    }
}
