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

    /// Whether its path still leads to it.
    var isReachable: Bool {
        let now = try? Files.status(of: path)
        return now?.st_ino == file?.st_ino && now?.st_dev == file?.st_dev
    }

    /// Hands over all that are queued, of which there must be one. However fast more come, it takes one queue's worth.
    func accept(for agent: Agent) {
        let arrivals = sequence(state: Int32(0)) { taken -> Connection? in
            taken += 1
            return taken == 1 || taken <= SOMAXCONN && isCalled ? next() : nil
        }
        agent.welcome(arrivals, at: socketKind)
    }

    private var isCalled: Bool { (try? waitForAny([(socket, POLLIN)], until: .zero)) != nil }

    private func next() -> Connection? {
        guard let number = try? systemCall("accept", { mortise_accept(socket.number) }) else {
            // Out of descriptors. The connection stays queued, and trying again at once would spin.
            Machine.pause(milliseconds: 50)
            return nil
        }
        return try? Connection(Descriptor(number, name: "the client"))
    }
}
