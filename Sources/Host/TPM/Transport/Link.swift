import Glibc
import MortiseCore

/// A connection to a TPM that takes whole commands, gives whole responses, and waits only so long for each.
///
/// A character device is such a connection already. It is not opened through libtss2, which would send a command of
/// its own at each opening and give that one second.
final class Link: Sendable {
    /// For one command. Real chips can take over a second, and may first have to finish another program's.
    static let patience = Duration.seconds(10)
    /// For a chip that says to try again.
    static let persistence = Duration.seconds(3)
    static let longestMessage = 4096

    private static let headerBytes = 10

    private let address: Address
    private let descriptor: Descriptor

    init(to address: Address, with tss: TSS) throws {
        self.address = address
        descriptor = try address.device.map(Self.open) ?? Bridge.start(to: address, with: tss)
    }

    /// Sends a command, again while the chip asks for that, and returns the response.
    func exchange(_ command: [UInt8]) throws -> [UInt8] {
        let deadline = Machine.uptime + Self.persistence
        var pause: UInt32 = 10
        while true {
            guard write(descriptor.number, command, command.count) == command.count else {
                throw errno == EBUSY ? Fault.busy : Fault.absent
            }
            let response = try receive()
            guard ResponseCode(value: response.number(at: 6)).asksForRepetition else { return response }
            guard Machine.uptime < deadline else { throw Fault.busy }
            Machine.pause(milliseconds: pause)
            pause = min(2 * pause, 500)
        }
    }

    /// Whether there is something to read, or an end, within `time`.
    func answers(within time: Duration) -> Bool {
        let deadline = Machine.uptime + time
        var entry = pollfd(fd: descriptor.number, events: Int16(POLLIN), revents: 0)
        let ready = try? systemCall("wait") { poll(&entry, 1, Int32(max(0, (deadline - Machine.uptime).milliseconds))) }
        return ready != 0
    }

    private func receive() throws -> [UInt8] {
        var response: [UInt8] = []
        while response.count < Self.headerBytes || response.count < response.number(at: 2) {
            guard answers(within: Self.patience) else { throw Fault.silent }
            guard let part = try? descriptor.readSome(upTo: Self.longestMessage), part.count > 0,
                response.count + part.count <= Self.longestMessage
            else { throw Fault.absent }
            part.withExposedBytes { response += $0 }
            if address.device == nil, let failure = Bridge.Failure(response) {
                throw failure == .unknownAddress ? Fault.badAddress : address.obstacle
            }
        }
        return response
    }

    private static func open(_ path: String) throws -> Descriptor {
        let deadline = Machine.uptime + persistence
        while true {
            do throws(SystemError) {
                let device = try Descriptor(path: path, flags: O_RDWR | O_NONBLOCK)
                // A command must never be written over the start of a file.
                if try device.status().st_mode & S_IFMT == S_IFCHR { return device }
            } catch {
                if error.code == EACCES || error.code == EPERM { throw Fault.notPermitted }
                // Without a resource manager, the kernel lets in one program at a time.
                guard error.code == EBUSY else { throw Fault.absent }
                guard Machine.uptime < deadline else { throw Fault.busy }
                Machine.pause(milliseconds: 10)
                continue
            }
            throw Fault.badAddress
        }
    }
}

extension [UInt8] {
    /// The big-endian integer at `offset`, which must be there.
    func number(at offset: Int) -> UInt32 { self[offset..<offset + 4].reduce(0) { $0 << 8 | UInt32($1) } }
}
