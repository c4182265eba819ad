/// A frame for the agent. `docs/wire-protocol.md` has the layout.
struct OutgoingFrame: ~Copyable {
    private static let lengthBytes = 4

    private let buffer: WipedBuffer
    private var count = lengthBytes
    /// Where a request holds the number of its arguments, and that number.
    private var arguments = (offset: 0, count: 0)

    /// Starts a request, with the user as its first argument.
    static func request(_ operation: CText, for user: CText) throws(PAMError) -> OutgoingFrame {
        var frame = OutgoingFrame(buffer: try WipedBuffer(count: Limits.outgoingFrameBytes))
        try frame.append(byte: 1)
        try frame.append(number: AgentLink.version)
        try frame.append(field: operation.bytes)
        frame.arguments.offset = frame.count
        try frame.append(number: 0)
        try frame.add("user", user.bytes)
        return frame
    }

    static func answer(_ answer: CText) throws(PAMError) -> OutgoingFrame {
        var frame = OutgoingFrame(buffer: try WipedBuffer(count: Limits.outgoingFrameBytes))
        try frame.append(byte: 2)
        try frame.append(field: answer.bytes)
        return frame
    }

    /// Adds an argument to a request.
    mutating func add(_ name: CText, _ value: UnsafeRawBufferPointer) throws(PAMError) {
        try append(field: name.bytes)
        try append(field: value)
        arguments.count += 1
        try store(arguments.count, at: arguments.offset)
    }

    mutating func add(flag name: CText) throws(PAMError) { try add(name, UnsafeRawBufferPointer(start: nil, count: 0)) }

    func write(to socket: borrowing AgentSocket, by deadline: Deadline) throws(PAMError) {
        try store(count - Self.lengthBytes, at: 0)
        try buffer.withBytes { bytes throws(PAMError) in
            try socket.write(UnsafeRawBufferPointer(rebasing: bytes[..<count]), by: deadline)
        }
    }

    private mutating func append(field: UnsafeRawBufferPointer) throws(PAMError) {
        try append(number: field.count)
        for byte in field { try append(byte: byte) }
    }

    private mutating func append(number: Int) throws(PAMError) {
        try store(number, at: count)
        count += 4
    }

    private mutating func append(byte: UInt8) throws(PAMError) {
        try store(bits: byte, at: count)
        count += 1
    }

    private func store(_ number: Int, at offset: Int) throws(PAMError) {
        try store(bits: UInt32(clamping: number).bigEndian, at: offset)
    }

    private func store<Bits: BitwiseCopyable>(bits: Bits, at offset: Int) throws(PAMError) {
        guard offset + MemoryLayout<Bits>.size <= buffer.count else { throw .tooLong }
        try buffer.withBytes { $0.storeBytes(of: bits, toByteOffset: offset, as: Bits.self) }
    }
}
