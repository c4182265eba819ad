import Glibc
import MortiseCore

/// Keeps connections within their limits of number, time and memory. Each is known by its socket.
///
/// libmicrohttpd's own time-out starts again at every byte, and at its own limit idle connections keep new ones out.
final class Traffic: Sendable {
    private struct Link {
        /// Nil for a trusted proxy, which speaks for many.
        let network: [UInt8]?
        /// Nil while the server is the one that takes the time.
        var deadline: Duration?
        var isIdle = true
        var held: (bytes: Int, network: [UInt8]) = (0, [])
    }

    private struct State {
        var links: [Int32: Link] = [:]
        var linksByNetwork: [[UInt8]: Int] = [:]
        var bytes = 0
        var bytesByNetwork: [[UInt8]: Int] = [:]

        mutating func release(_ socket: Int32) {
            guard let held = links[socket]?.held, held.bytes > 0 else { return }
            bytes -= held.bytes
            bytesByNetwork.add(-held.bytes, to: held.network)
            links[socket]?.held = (0, [])
        }

        mutating func forget(_ socket: Int32) {
            release(socket)
            if let network = links.removeValue(forKey: socket)?.network { linksByNetwork.add(-1, to: network) }
        }

        /// Its thread then finds it ended. A socket is closed only once it is forgotten, so this hits no other.
        mutating func cut(_ socket: Int32) {
            shutdown(socket, Int32(SHUT_RDWR))
            forget(socket)
        }
    }

    let capacity: Int
    private let state = Guarded(State())

    init(capacity: Int) { self.capacity = capacity }

    var isQuiet: Bool { state.withLock { $0.links.values.allSatisfy(\.isIdle) } }

    /// Past a limit, the client that is nearest to its deadline makes room. That may be the new one.
    func opened(_ socket: Int32, from network: [UInt8]?) {
        state.withLock { state in
            state.links[socket] = Link(network: network, deadline: Machine.uptime + Limits.Server.timeout)
            let share = capacity / Limits.Server.connectionShareOfAddress
            let isCrowded = network.map { state.linksByNetwork.add(1, to: $0) > share } ?? false
            guard isCrowded || state.links.count > capacity else { return }
            let awaited = state.links.lazy.filter { $1.deadline != nil && (!isCrowded || $1.network == network) }
            state.cut(awaited.min { $0.value.deadline ?? .zero < $1.value.deadline ?? .zero }?.key ?? socket)
        }
    }

    func closed(_ socket: Int32) { state.withLock { $0.forget(socket) } }

    /// A request's headers are in, and its body is to come.
    func startedRequest(on socket: Int32) { setDeadline(Machine.uptime + Limits.Server.timeout, on: socket) }

    /// Each part of a body earns the time for more, but none can be saved up.
    func received(_ bytes: Int, on socket: Int32) {
        let latest = Machine.uptime + Limits.Server.timeout
        state.withLock { state in
            guard let deadline = state.links[socket]?.deadline else { return }
            state.links[socket]?.deadline = min(deadline + Self.time(for: bytes), latest)
        }
    }

    func startedWork(on socket: Int32) { setDeadline(nil, on: socket) }

    func startedAnswer(of bytes: Int, on socket: Int32) {
        setDeadline(Machine.uptime + Limits.Server.timeout + Self.time(for: bytes), on: socket)
    }

    /// Whether the connection may have this many bytes in memory, in place of what it had, with `total` for all.
    func hold(_ bytes: Int, outOf total: Int, on socket: Int32, for peer: Peer) -> Bool {
        state.withLock { state in
            state.release(socket)
            guard bytes > Limits.Server.uncountedBytes else { return true }
            guard state.links[socket] != nil, state.bytes + bytes <= total,
                state.bytesByNetwork[peer.network, default: 0] + bytes <= total / 2
            else { return false }
            state.bytes += bytes
            state.bytesByNetwork.add(bytes, to: peer.network)
            state.links[socket]?.held = (bytes, peer.network)
            return true
        }
    }

    func finishedRequest(on socket: Int32) {
        state.withLock { state in
            state.release(socket)
            state.links[socket]?.deadline = Machine.uptime + Limits.Server.timeout
            state.links[socket]?.isIdle = true
        }
    }

    func cutOverdue() {
        let now = Machine.uptime
        state.withLock { state in
            for (socket, link) in state.links where link.deadline ?? now < now { state.cut(socket) }
        }
    }

    private func setDeadline(_ deadline: Duration?, on socket: Int32) {
        state.withLock { state in
            state.links[socket]?.deadline = deadline
            state.links[socket]?.isIdle = false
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
