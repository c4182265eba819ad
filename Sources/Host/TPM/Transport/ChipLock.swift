import Glibc
import MortiseEngine
@_spi(System) import MortiseSystem

/// A lock among Mortise's processes for a TPM that has no resource manager, and so has only a few handles.
///
/// The lock is an abstract socket's name: any user can bind it, and the kernel frees it however its holder ends.
struct ChipLock {
    private let socket: Descriptor

    /// Waits for the lock. `chip` is the storage key's name, which identifies a TPM whatever its transport.
    init(at chip: [UInt8]) throws {
        let type = Int32(SOCK_STREAM.rawValue | SOCK_CLOEXEC.rawValue)
        socket = Descriptor(try systemCall("make a socket") { Glibc.socket(AF_UNIX, type, 0) }, name: "the TPM's turn")
        let address = UnixAddress("\0mortise-tpm-\(chip.suffix(16).hex)")
        // The holder may be running the longest series of commands on a slow chip.
        let deadline = Machine.uptime + Limits.Wait.tpm * 3
        while address?.withPointer({ [socket] in bind(socket.number, $0, $1) }) != 0 {
            guard errno == EADDRINUSE else { throw SystemError(code: errno, action: "wait for the TPM") }
            guard Machine.uptime < deadline else { throw TPMError.busy }
            Machine.pause(milliseconds: 2)
        }
    }
}
