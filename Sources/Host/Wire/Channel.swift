import CMortiseLinux
import Glibc
import MortiseSystem

/// One end of a connection between a client and the agent.
package final class Channel: Sendable {
    /// Why no frame could be sent or received.
    package enum Failure: Error {
        case closed
        case timedOut
        /// The `interrupt` descriptor became readable first.
        case interrupted
        case malformed
    }

    package let socket: Descriptor
    private let interrupt: Descriptor?

    /// Any wait on this channel ends once `interrupt` is readable.
    package init(_ socket: Descriptor, interrupt: Descriptor? = nil) {
        self.socket = socket
        self.interrupt = interrupt
    }

    /// The process at the other end, as the kernel reports it.
    package func peer() throws -> (uid: uid_t, pid: pid_t) {
        var uid = uid_t.max
        var pid: pid_t = 0
        try systemCall("identify the other end of \(socket.name)") { mortise_peer(socket.number, &uid, &pid) }
        return (uid, pid)
    }

    package var isHungUp: Bool {
        var entry = pollfd(fd: socket.number, events: 0, revents: 0)
        return poll(&entry, 1, 0) > 0
    }

    package func send(_ message: Message, within timeout: Duration? = nil) throws {
        let body = ByteWriter.secret(message.write)
        guard body.count <= Limits.frameBytes else {
            throw MortiseError(.badInput, "The request or its answer is larger than \(Limits.frameBytes >> 10) KiB.")
        }
        let deadline = timeout.map { Machine.uptime + $0 }
        try ByteWriter.secret { $0.secret(body) }.withExposedBytes { frame in
            try transfer(frame.count, when: POLLOUT, by: deadline) { done in
                Glibc.send(socket.number, frame.start + done, frame.count - done, Int32(MSG_NOSIGNAL | MSG_DONTWAIT))
            }
        }
    }

    package func receive(within timeout: Duration? = nil) throws -> Message {
        let deadline = timeout.map { Machine.uptime + $0 }
        let length = try ByteReader.decode(read(4, by: deadline)) { try $0.u32() }
        guard length <= Limits.frameBytes else { throw Failure.malformed }
        let body = try read(length, by: deadline)
        do { return try ByteReader.decode(body, Message.init) } catch let error as MortiseError
            where error.cause == .malformedData
        {
            throw Failure.malformed
        }
    }

    package func send(_ file: Descriptor, within timeout: Duration) throws {
        try transfer(1, when: POLLOUT, by: Machine.uptime + timeout) { _ in
            mortise_send_descriptor(socket.number, file.number)
        }
    }

    /// Only a client calls this. The agent never accepts a descriptor.
    package func receiveDescriptor() throws -> Descriptor {
        var number: Int32 = -1
        try transfer(1, when: POLLIN, by: nil) { _ in mortise_receive_descriptor(socket.number, &number) }
        guard number >= 0 else { throw Failure.malformed }
        return Descriptor(number, name: "the agent's file")
    }

    private func read(_ count: Int, by deadline: Duration?) throws -> Secret {
        try Secret(capacity: count) { buffer in
            try transfer(count, when: POLLIN, by: deadline) { done in
                recv(socket.number, buffer.start + done, count - done, Int32(MSG_DONTWAIT))
            }
            return count
        }
    }

    private func transfer(_ count: Int, when event: Int32, by deadline: Duration?, step: (Int) -> Int) throws {
        var done = 0
        while done < count {
            let moved = step(done)
            if moved > 0 {
                done += moved
            } else if moved < 0, errno == EAGAIN || errno == EINTR {
                let ready = try waitForAny([(interrupt, POLLIN), (socket, event)], until: deadline)
                guard ready == 1 else {
                    // After half a frame, the peer could not parse any later one.
                    if event == POLLOUT, done > 0 { shutdown(socket.number, Int32(SHUT_WR)) }
                    throw ready == nil ? Failure.timedOut : Failure.interrupted
                }
            } else {
                throw Failure.closed
            }
        }
    }
}

/// Waits until one of `sources` is ready, and returns the index of the first. Returns nil at `deadline`, an uptime.
package func waitForAny(_ sources: [(Descriptor?, event: Int32)], until deadline: Duration? = nil) throws -> Int? {
    var entries = sources.map { pollfd(fd: $0?.number ?? -1, events: Int16($1), revents: 0) }
    defer { extendLifetime(sources) }
    try systemCall("wait") {
        let timeout = deadline.map { Int32(clamping: max(0, ($0 - Machine.uptime).milliseconds + 1)) }
        return poll(&entries, nfds_t(entries.count), timeout ?? -1)
    }
    return entries.firstIndex { $0.revents != 0 }
}
