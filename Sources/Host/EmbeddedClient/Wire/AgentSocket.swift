import CLibc

/// A socket that never blocks past a deadline, and raises no signal.
struct AgentSocket: ~Copyable {
    private static let retryMilliseconds: Int32 = 20

    let number: Int32

    init() throws(ClientError) {
        let number = socket(AF_UNIX, Int32(SOCK_STREAM.rawValue | SOCK_CLOEXEC.rawValue | SOCK_NONBLOCK.rawValue), 0)
        guard number >= 0 else { throw .noAgent }
        self.number = number
    }

    deinit { close(number) }

    /// Nil unless `path` can name the agent's socket.
    static func address(of path: CText) -> sockaddr_un? {
        var address = sockaddr_un()
        address.sun_family = sa_family_t(AF_UNIX)
        // A relative path would depend on the current folder, which whoever runs `su` controls.
        guard path.after("/") != nil, path.bytes.count < MemoryLayout.size(ofValue: address.sun_path) else {
            return nil
        }
        withUnsafeMutableBytes(of: &address.sun_path) { $0.copyMemory(from: path.bytes) }
        return address
    }

    /// Connects, and throws unless the listening process is root's, or `owner`'s.
    func connect(to address: sockaddr_un?, ownedBy owner: uid_t, by deadline: Deadline) throws(ClientError) {
        guard var address else { throw .noAgent }
        while mortise_connect(number, &address) != 0 {
            // The agent's queue is full. A Unix socket cannot be polled for room in it.
            guard Self.isWorthRetrying else { throw .noAgent }
            poll(nil, 0, min(try deadline.millisecondsLeft(), Self.retryMilliseconds))
        }
        var peer = ucred()
        var size = socklen_t(MemoryLayout<ucred>.size)
        guard getsockopt(number, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0, size == MemoryLayout<ucred>.size,
            peer.uid == 0 || peer.uid == owner
        else { throw owner == 0 ? .agentIsNotRoot : .agentIsAnotherUsers }
    }

    func write(_ bytes: UnsafeRawBufferPointer, by deadline: Deadline) throws(ClientError) {
        guard let start = bytes.baseAddress else { return }
        try transfer(bytes.count, when: POLLOUT, by: deadline) {
            send(number, start + $0, bytes.count - $0, Int32(MSG_NOSIGNAL))
        }
    }

    func fill(_ bytes: UnsafeMutableRawBufferPointer, by deadline: Deadline) throws(ClientError) {
        guard let start = bytes.baseAddress else { return }
        try transfer(bytes.count, when: POLLIN, by: deadline) { recv(number, start + $0, bytes.count - $0, 0) }
    }

    /// Returns once there is something to read, unless the person presses Ctrl-C first.
    func awaitPerson(by deadline: Deadline) throws(ClientError) {
        let watch = InterruptWatch()
        var watched: InlineArray = [
            pollfd(fd: number, events: Int16(POLLIN), revents: 0),
            pollfd(fd: watch.descriptor, events: Int16(POLLIN), revents: 0),
        ]
        while watched[0].revents == 0 {
            let milliseconds = try deadline.millisecondsLeft()
            var entries = watched.mutableSpan
            _ = entries.withUnsafeMutableBufferPointer { poll($0.baseAddress, 2, milliseconds) }
            guard watched[1].revents == 0 else { throw .interrupted }
        }
        _ = consume watch
    }

    private func transfer(_ count: Int, when event: Int32, by deadline: Deadline, fromOffset step: (Int) -> Int)
        throws(ClientError)
    {
        var done = 0
        while done < count {
            var watched = pollfd(fd: number, events: Int16(event), revents: 0)
            let milliseconds = try deadline.millisecondsLeft()
            let moved = step(done)
            guard moved > 0 || moved < 0 && Self.isWorthRetrying else { throw .hungUp }
            done += max(moved, 0)
            // The result can be ignored: the next round checks the deadline, and `step` reports any error.
            if moved < 0 { poll(&watched, 1, milliseconds) }
        }
    }

    private static var isWorthRetrying: Bool { mortise_errno() == EAGAIN || mortise_errno() == EINTR }
}
