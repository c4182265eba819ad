import CMortiseLinux
import Glibc
import MortiseCore
import MortiseWire

/// One of the agent's sockets.
struct Listener {
    let path: String
    let socket: Descriptor
    private let socketKind: Agent.SocketKind
    private let file: stat?

    init(_ socketKind: Agent.SocketKind, at path: String, mode: mode_t) throws {
        self.socketKind = socketKind
        self.path = path
        socket = try UnixSocket.listen(at: path, mode: mode)
        file = try Files.status(of: path)
    }

    /// Whether the path still leads to this socket.
    var isReachable: Bool {
        let now = try? Files.status(of: path)
        return now?.st_ino == file?.st_ino && now?.st_dev == file?.st_dev
    }

    /// Passes the pending connections, at least one, to the agent. It takes at most one backlog's worth per call.
    func accept(for agent: Agent) {
        let arrivals = sequence(state: Int32(0)) { taken -> Connection? in
            taken += 1
            return taken == 1 || taken <= SOMAXCONN && hasPending ? next() : nil
        }
        agent.accept(arrivals, at: socketKind)
    }

    private var hasPending: Bool { (try? waitForAny([(socket, POLLIN)], until: .zero)) != nil }

    private func next() -> Connection? {
        guard let number = try? systemCall("accept", { mortise_accept(socket.number) }) else {
            // Out of descriptors. The connection stays queued, and trying again at once would spin.
            Machine.pause(milliseconds: 50)
            return nil
        }
        return try? Connection(Descriptor(number, name: "the client"))
    }
}
