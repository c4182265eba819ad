import Glibc
import MortiseEngine

/// The sole use, among Mortise's processes, of a TPM that has no resource manager and so only a few handles.
///
/// It is the name of an abstract socket: every user can take that, and the kernel frees it however its holder ends.
struct Turn {
    private let socket: Descriptor

    /// `chip` tells one TPM from another, whichever way each is reached.
    init(at chip: [UInt8]) throws {
        let type = Int32(SOCK_STREAM.rawValue | SOCK_CLOEXEC.rawValue)
        socket = Descriptor(try systemCall("make a socket") { Glibc.socket(AF_UNIX, type, 0) }, name: "the TPM's turn")
        var address = sockaddr_un()
        address.sun_family = sa_family_t(AF_UNIX)
        withUnsafeMutableBytes(of: &address.sun_path) {
            $0.copyBytes(from: "\0mortise-tpm-\(chip.suffix(16).hex)".utf8)
        }
        // The holder may be in the longest of conversations, with a slow chip.
        let deadline = Machine.uptime + Limits.Wait.tpm * 3
        while !Self.take(address, with: socket) {
            guard errno == EADDRINUSE else { throw SystemError(code: errno, action: "wait for the TPM") }
            guard Machine.uptime < deadline else { throw Fault.busy }
            Machine.pause(milliseconds: 2)
        }
    }

    private static func take(_ address: sockaddr_un, with socket: Descriptor) -> Bool {
        withUnsafePointer(to: address) {
            $0.withMemoryRebound(to: sockaddr.self, capacity: 1) {
                bind(socket.number, $0, socklen_t(MemoryLayout<sockaddr_un>.size)) == 0
            }
        }
    }
}
