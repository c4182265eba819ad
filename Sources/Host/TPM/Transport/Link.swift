import Glibc
import MortiseEngine

/// A connection to a TPM that takes whole commands, gives whole responses, and waits only so long for each.
final class Link: Sendable {
    static let longestMessage = 4096
    static let headerBytes = 10

    private let descriptor: Descriptor

    init(to address: Address, with tss: TSS) throws { descriptor = try Bridge.start(to: address, with: tss) }

    /// Sends a command, again while the chip asks for that, and returns the response.
    func exchange(_ command: [UInt8]) throws -> [UInt8] {
        let deadline = Machine.uptime + Limits.Wait.busyTPM
        var pause: UInt32 = 10
        while true {
            try descriptor.write(Secret(copying: command))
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
        guard answers(within: Limits.Wait.tpm) else { throw Fault.silent }
        let answer = try descriptor.readSome(upTo: Self.longestMessage).withExposedBytes { Array($0) }
        guard answer.count >= Self.headerBytes else { throw answer.first.map { Bridge.failures[Int($0)] } ?? .absent }
        return answer
    }
}

extension [UInt8] {
    /// The big-endian integer at `offset`, which must be there.
    func number(at offset: Int) -> UInt32 { self[offset..<offset + 4].reduce(0) { $0 << 8 | UInt32($1) } }
}
