import CLibc

/// One request to an agent. Dropping the link cancels it.
struct AgentLink: ~Copyable {
    /// The same as `wireVersion`, which Embedded Swift cannot import.
    static let version = 1

    let socket: AgentSocket
    private var timeouts: Timeouts
    private var framesLeft = Limits.framesPerRequest
    private var isAfterNotice = false

    init(timeouts: Timeouts) throws(ClientError) {
        socket = try AgentSocket()
        self.timeouts = timeouts
    }

    /// Connects and sends `request`, but only to a process of root's or `owner`'s. Returns once its version is checked.
    mutating func open(_ address: sockaddr_un?, ownedBy owner: uid_t = 0, with request: borrowing OutgoingFrame)
        throws(ClientError)
    {
        try timeouts.wait { deadline throws(ClientError) in
            try socket.connect(to: address, ownedBy: owner, by: deadline)
        }
        try send(request)
        try receive { frame throws(ClientError) in
            guard case .hello(let version) = frame else { throw .malformed }
            guard version == Self.version else { throw .otherVersion }
        }
    }

    mutating func send(_ frame: borrowing OutgoingFrame) throws(ClientError) {
        try timeouts.wait { deadline throws(ClientError) in try frame.write(to: socket, by: deadline) }
    }

    /// The frame's texts last only until `use` returns.
    mutating func receive<Value: ~Copyable>(_ use: (IncomingFrame) throws(ClientError) -> Value) throws(ClientError)
        -> Value
    {
        guard framesLeft > 0 else { throw .tooManyFrames }
        framesLeft -= 1
        let watchesInterrupt = isAfterNotice && timeouts.endOnInterrupt
        let body = try timeouts.wait(isAfterNotice: isAfterNotice) { deadline throws(ClientError) in
            if watchesInterrupt { try socket.awaitPerson(by: deadline) }
            return try Self.readFrame(from: socket, by: deadline)
        }
        return try body.withBytes { bytes throws(ClientError) in
            let frame = try IncomingFrame(UnsafeRawBufferPointer(bytes))
            isAfterNotice = if case .notice = frame { true } else { false }
            return try use(frame)
        }
    }

    private static func readFrame(from socket: borrowing AgentSocket, by deadline: Deadline) throws(ClientError)
        -> WipedBuffer
    {
        var length: UInt32 = 0
        try withUnsafeMutableBytes(of: &length) { bytes throws(ClientError) in try socket.fill(bytes, by: deadline) }
        guard length.bigEndian <= Limits.incomingFrameBytes else { throw .malformed }
        let body = try WipedBuffer(count: Int(length.bigEndian))
        try body.withBytes { bytes throws(ClientError) in try socket.fill(bytes, by: deadline) }
        return body
    }
}
