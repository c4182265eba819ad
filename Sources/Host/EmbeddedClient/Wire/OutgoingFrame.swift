/// A frame for the agent. `docs/wire-protocol.md` has the layout.
struct OutgoingFrame: ~Copyable {
    private static let lengthBytes = 4

    private let buffer: WipedBuffer
    private var count = lengthBytes
    /// Where a request holds the number of its arguments, and that number.
    private var arguments = (offset: 0, count: 0)

    /// Starts a request, with the user as its first argument.
    static func request(_ operation: CText, for user: CText) throws(ClientError) -> OutgoingFrame {
        var frame = try request(operation)
        try frame.add("user", user.bytes)
        return frame
    }

    static func request(_ operation: CText) throws(ClientError) -> OutgoingFrame {
        var frame = OutgoingFrame(buffer: try WipedBuffer(count: Limits.outgoingFrameBytes))
        try frame.append(byte: 1)
        try frame.append(number: AgentLink.version)
        try frame.append(field: operation.bytes)
        frame.arguments.offset = frame.count
        try frame.append(number: 0)
        return frame
    }

    static func answer(_ answer: CText) throws(ClientError) -> OutgoingFrame {
        var frame = OutgoingFrame(buffer: try WipedBuffer(count: Limits.outgoingFrameBytes))
        try frame.append(byte: 2)
        try frame.append(field: answer.bytes)
        return frame
    }

    /// Tells the agent that a prompt gets no answer. The request then fails with this reason, or goes on without.
    static func decline(_ reason: Refusal, _ message: CText) throws(ClientError) -> OutgoingFrame {
        var frame = OutgoingFrame(buffer: try WipedBuffer(count: Limits.outgoingFrameBytes))
        try frame.append(byte: 3)
        try frame.append(byte: reason.rawValue)
        try frame.append(field: message.bytes)
        // The hint.
        try frame.append(number: 0)
        return frame
    }

    /// Adds an argument to a request.
    mutating func add(_ name: CText, _ value: UnsafeRawBufferPointer) throws(ClientError) {
        try append(field: name.bytes)
        try append(field: value)
        arguments.count += 1
        try store(arguments.count, at: arguments.offset)
    }

    mutating func add(flag name: CText) throws(ClientError) {
        try add(name, UnsafeRawBufferPointer(start: nil, count: 0))
    }

    func write(to socket: borrowing AgentSocket, by deadline: Deadline) throws(ClientError) {
        try store(count - Self.lengthBytes, at: 0)
        try buffer.withBytes { bytes throws(ClientError) in
            try socket.write(UnsafeRawBufferPointer(rebasing: bytes[..<count]), by: deadline)
        }
    }

    private mutating func append(field: UnsafeRawBufferPointer) throws(ClientError) {
        try append(number: field.count)
        for byte in field { try append(byte: byte) }
    }

    private mutating func append(number: Int) throws(ClientError) {
        try store(number, at: count)
        count += 4
    }

    private mutating func append(byte: UInt8) throws(ClientError) {
        try store(bits: byte, at: count)
        count += 1
    }

    private func store(_ number: Int, at offset: Int) throws(ClientError) {
        try store(bits: UInt32(clamping: number).bigEndian, at: offset)
    }

    private func store<Bits: BitwiseCopyable>(bits: Bits, at offset: Int) throws(ClientError) {
        guard offset + MemoryLayout<Bits>.size <= buffer.count else { throw .tooLong }
        try buffer.withBytes { $0.storeBytes(of: bits, toByteOffset: offset, as: Bits.self) }
    }
}
