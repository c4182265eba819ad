import MortiseEngine

/// A connection to a TPM that exchanges whole commands and responses, each with a time-out.
final class Connection: Sendable {
    static let longestMessage = 4096
    static let headerBytes = 10

    let descriptor: Descriptor

    init(to address: Address, with tss: TSS) throws { descriptor = try PortThread.start(to: address, with: tss) }

    /// Sends a command and returns the response. The command is repeated while the chip asks for a retry.
    func exchange(_ command: [UInt8]) throws -> [UInt8] {
        let deadline = Machine.uptime + Limits.Wait.busyTPM
        var pause: UInt32 = 10
        while true {
            try descriptor.write(Secret(copying: command))
            let response = try receive()
            guard ResponseCode(value: response.number(at: 6)).asksForRepetition else { return response }
            guard Machine.uptime < deadline else { throw TPMError.busy }
            Machine.pause(milliseconds: pause)
            pause = min(2 * pause, 500)
        }
    }

    private func receive() throws -> [UInt8] {
        guard descriptor.isReadable(within: Limits.Wait.tpm) else { throw TPMError.timedOut }
        let answer = try descriptor.readSome(upTo: Self.longestMessage).withExposedBytes { Array($0) }
        guard answer.count >= Self.headerBytes else {
            throw answer.first.map { PortThread.failures[Int($0)] } ?? .absent
        }
        return answer
    }
}

extension [UInt8] {
    /// The big-endian integer at `offset`, which must be there.
    func number(at offset: Int) -> UInt32 { self[offset..<offset + 4].reduce(0) { $0 << 8 | UInt32($1) } }
}
