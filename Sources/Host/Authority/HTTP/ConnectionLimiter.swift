import Glibc
import MortiseCore

/// Enforces limits on the number, duration and memory of connections. Each is identified by its socket.
///
/// libmicrohttpd's limits are not enough: its timeout restarts at every byte, and idle connections can keep new ones out.
final class ConnectionLimiter: Sendable {
    private struct Connection {
        /// Nil for a trusted proxy, which carries many clients.
        let network: [UInt8]?
        /// Nil while the client is waiting for the server.
        var deadline: Duration?
        var isIdle = true
        var held: (bytes: Int, network: [UInt8]) = (0, [])
    }

    private struct State {
        var connections: [Int32: Connection] = [:]
        var connectionsByNetwork: [[UInt8]: Int] = [:]
        var bytes = 0
        var bytesByNetwork: [[UInt8]: Int] = [:]

        mutating func release(_ socket: Int32) {
            guard let held = connections[socket]?.held, held.bytes > 0 else { return }
            bytes -= held.bytes
            bytesByNetwork.add(-held.bytes, to: held.network)
            connections[socket]?.held = (0, [])
        }

        mutating func forget(_ socket: Int32) {
            release(socket)
            if let network = connections.removeValue(forKey: socket)?.network {
                connectionsByNetwork.add(-1, to: network)
            }
        }

        /// Shuts a connection down, which its thread then notices. Sockets are forgotten before they close, so the
        /// number is not stale.
        mutating func cut(_ socket: Int32) {
            shutdown(socket, Int32(SHUT_RDWR))
            forget(socket)
        }
    }

    let capacity: Int
    private let state = Guarded(State())

    init(capacity: Int) { self.capacity = capacity }

    var isQuiet: Bool { state.withLock { $0.connections.values.allSatisfy(\.isIdle) } }

    /// Over a limit, the connection that is nearest to its deadline is cut. That may be the new one.
    func opened(_ socket: Int32, from network: [UInt8]?) {
        state.withLock { state in
            state.connections[socket] = Connection(network: network, deadline: Machine.uptime + Limits.Server.timeout)
            let share = capacity / Limits.Server.connectionShareOfAddress
            let isOverShare = network.map { state.connectionsByNetwork.add(1, to: $0) > share } ?? false
            guard isOverShare || state.connections.count > capacity else { return }
            let awaited = state.connections.lazy.filter {
                $1.deadline != nil && (!isOverShare || $1.network == network)
            }
            state.cut(awaited.min { $0.value.deadline ?? .zero < $1.value.deadline ?? .zero }?.key ?? socket)
        }
    }

    func closed(_ socket: Int32) { state.withLock { $0.forget(socket) } }

    /// A request's headers have arrived, and its body is expected.
    func startedRequest(on socket: Int32) { setDeadline(Machine.uptime + Limits.Server.timeout, on: socket) }

    /// Each part of a body extends the deadline, but never beyond one timeout from now.
    func received(_ bytes: Int, on socket: Int32) {
        let latest = Machine.uptime + Limits.Server.timeout
        state.withLock { state in
            guard let deadline = state.connections[socket]?.deadline else { return }
            state.connections[socket]?.deadline = min(deadline + Self.time(for: bytes), latest)
        }
    }

    func startedWork(on socket: Int32) { setDeadline(nil, on: socket) }

    func startedAnswer(of bytes: Int, on socket: Int32) {
        setDeadline(Machine.uptime + Limits.Server.timeout + Self.time(for: bytes), on: socket)
    }

    /// Sets how many bytes a connection holds in memory. Returns false if all connections would then exceed `total`, or
    /// one address half of it.
    func hold(_ bytes: Int, outOf total: Int, on socket: Int32, for peer: Peer) -> Bool {
        state.withLock { state in
            state.release(socket)
            guard bytes > Limits.Server.uncountedBytes else { return true }
            guard state.connections[socket] != nil, state.bytes + bytes <= total,
                state.bytesByNetwork[peer.network, default: 0] + bytes <= total / 2
            else { return false }
            state.bytes += bytes
            state.bytesByNetwork.add(bytes, to: peer.network)
            state.connections[socket]?.held = (bytes, peer.network)
            return true
        }
    }

    func finishedRequest(on socket: Int32) {
        state.withLock { state in
            state.release(socket)
            state.connections[socket]?.deadline = Machine.uptime + Limits.Server.timeout
            state.connections[socket]?.isIdle = true
        }
    }

    func cutOverdue() {
        let now = Machine.uptime
        state.withLock { state in
            for (socket, connection) in state.connections where connection.deadline ?? now < now { state.cut(socket) }
        }
    }

    private func setDeadline(_ deadline: Duration?, on socket: Int32) {
        state.withLock { state in
            state.connections[socket]?.deadline = deadline
            state.connections[socket]?.isIdle = false
        }
    }

    private static func time(for bytes: Int) -> Duration { .seconds(bytes) / Limits.Server.slowestBytesPerSecond }
}

extension [[UInt8]: Int] {
    @discardableResult
    fileprivate mutating func add(_ amount: Int, to key: [UInt8]) -> Int {
        let sum = self[key, default: 0] + amount
        self[key] = sum == 0 ? nil : sum
        return sum
    }
}
