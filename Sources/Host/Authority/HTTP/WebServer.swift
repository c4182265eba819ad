import CMortiseMicroHTTPD
import Glibc
import MortiseCore
import Synchronization

/// The HTTP server, through libmicrohttpd. Each connection has a thread, so no request waits for another's work.
final class WebServer: Sendable {
    let handler: RequestHandler
    let traffic: ConnectionLimiter
    /// The proxies whose X-Forwarded-For header is trusted.
    let proxies: Set<Peer>
    /// Whether it serves `/metrics` in place of the devices' endpoints.
    let isForMetrics: Bool
    let isStopping = Atomic(false)

    /// File descriptors kept for the database, the identity provider, and connections that are being cut.
    private static let spareFiles = 256

    init(handler: RequestHandler, proxies: Set<Peer>) {
        self.handler = handler
        self.proxies = proxies
        isForMetrics = false
        var limit = rlimit()
        getrlimit(__rlimit_resource_t(RLIMIT_NOFILE.rawValue), &limit)
        limit.rlim_cur = min(limit.rlim_max, rlim_t(Limits.Server.connections + Self.spareFiles))
        setrlimit(__rlimit_resource_t(RLIMIT_NOFILE.rawValue), &limit)
        traffic = ConnectionLimiter(capacity: max(16, Int(limit.rlim_cur) - Self.spareFiles))
    }

    init(metricsOf handler: RequestHandler) {
        self.handler = handler
        proxies = []
        isForMetrics = true
        traffic = ConnectionLimiter(capacity: Limits.Server.metricsConnections)
    }

    /// Starts serving, until the process ends.
    func start(on listener: Listener, isEncrypted: Bool) throws {
        let context = Unmanaged.passRetained(self).toOpaque()
        let onConnection: MHD_NotifyConnectionCallback = { context, connection, _, event in
            guard let server = WebServer.from(context), case let socket = mortise_client_socket(connection) else {
                return
            }
            guard event == .CONNECTION_NOTIFY_STARTED else { return server.traffic.closed(socket) }
            let peer = Peer(mortise_client_address(connection)) ?? .unknown
            server.traffic.opened(socket, from: server.proxies.contains(peer) ? nil : peer.network)
        }
        let onRequest: MHD_AccessHandlerCallback = { context, connection, path, method, _, data, size, slot in
            guard let server = WebServer.from(context), let connection, let path, let method, let size, let slot else {
                return .NO
            }
            guard let request = slot.pointee.map({ Unmanaged<WebRequest>.fromOpaque($0).takeUnretainedValue() }) else {
                let request = WebRequest(on: connection, of: server)
                slot.pointee = Unmanaged.passRetained(request).toOpaque()
                return request.start(method: String(cString: method), path: String(cString: path)) ? .YES : .NO
            }
            let part = UnsafeRawBufferPointer(start: data, count: exchange(&size.pointee, with: 0))
            return (part.isEmpty ? request.finish() : request.take(part)) ? .YES : .NO
        }
        let onCompletion: MHD_RequestCompletedCallback = { context, connection, slot, _ in
            if let request = slot?.pointee.take() { Unmanaged<WebRequest>.fromOpaque(request).release() }
            WebServer.from(context)?.traffic.finishedRequest(on: mortise_client_socket(connection))
        }
        func address<Function>(of function: Function) -> Int { unsafeBitCast(function, to: Int.self) }

        var options: [any CVarArg] = []
        func set(_ option: MHD_OPTION, _ values: any CVarArg...) { options += [option.rawValue] + values }
        set(.LISTEN_SOCKET, listener.socket.number)
        set(.NOTIFY_CONNECTION, address(of: onConnection), Int(bitPattern: context))
        set(.NOTIFY_COMPLETED, address(of: onCompletion), Int(bitPattern: context))
        set(.CONNECTION_LIMIT, UInt32(traffic.capacity + Self.spareFiles / 2))
        // Only libmicrohttpd can tell that a client has stopped reading a large response.
        set(.CONNECTION_TIMEOUT, UInt32(2 * Limits.Server.timeout.secondsRoundedUp))
        set(.CONNECTION_MEMORY_LIMIT, Limits.Server.headerBytes)
        set(.THREAD_STACK_SIZE, 1 << 20)
        set(.SIGPIPE_HANDLED_BY_APP, Int32(1))
        var flags =
            MHD_USE_THREAD_PER_CONNECTION.rawValue | MHD_USE_POLL_INTERNAL_THREAD.rawValue | MHD_USE_ITC.rawValue
        let priorities = strdup(Certificate.priorities)
        defer { free(priorities) }
        if isEncrypted {
            flags |= MHD_USE_TLS.rawValue
            set(.HTTPS_CERT_CALLBACK, address(of: Certificate.callback))
            set(.HTTPS_PRIORITIES, Int(bitPattern: priorities))
        }
        set(.END)
        guard withVaList(options, { MHD_start_daemon_va(flags, 0, nil, nil, onRequest, context, $0) }) != nil else {
            throw MortiseError(.failed, "libmicrohttpd would not start.", advice: "Check that it was built with TLS.")
        }
    }

    /// Takes no more requests, and gives those under way a moment to be answered.
    func drain() {
        isStopping.store(true, ordering: .sequentiallyConsistent)
        let deadline = Machine.uptime + .seconds(3)
        while !traffic.isQuiet, Machine.uptime < deadline { Machine.pause(milliseconds: 5) }
    }

    private static func from(_ context: UnsafeMutableRawPointer?) -> WebServer? {
        context.map { Unmanaged<WebServer>.fromOpaque($0).takeUnretainedValue() }
    }
}
