import CMortiseMicroHTTPD
import Glibc
import MortiseCore

/// One HTTP request, from its headers to its response. Each step returns false to close the connection.
final class WebRequest {
    private static let endpoints = Dictionary(uniqueKeysWithValues: Endpoint.allCases.map { ($0.path, $0) })

    private let connection: OpaquePointer
    private let server: WebServer
    private let socket: Int32
    private var peer: Peer
    /// Nil for `/healthz` and `/metrics`.
    private var endpoint: Endpoint?
    private var body: [UInt8] = []
    private var received = 0
    /// A response can only be sent before or after the body, so the rest of a refused body is read and dropped.
    private var refusal: Reply?

    private var limit: Int { endpoint?.largestRequest ?? 0 }

    init(on connection: OpaquePointer, of server: WebServer) {
        self.connection = connection
        self.server = server
        socket = mortise_client_socket(connection)
        peer = Peer(mortise_client_address(connection)) ?? .unknown
        if server.proxies.contains(peer), let client = forwardedFor { peer = client }
    }

    /// Handles the headers, and refuses the request at once if they show it to be invalid.
    func start(method: String, path: String) -> Bool {
        endpoint = server.isForMetrics ? nil : Self.endpoints[path]
        guard endpoint != nil || path == (server.isForMetrics ? "/metrics" : "/healthz") else { return send(.notFound) }
        let allowed = endpoint == nil ? ["GET", "HEAD"] : ["POST"]
        guard allowed.contains(method) else { return send(.wrongMethod(allowed: allowed.joined(separator: ", "))) }
        let stated = MHD_lookup_connection_value(connection, .HEADER_KIND, "Content-Length")
        guard stated.map({ strtoul($0, nil, 10) }) ?? 0 <= limit else { return send(.tooLarge(limit: limit)) }
        server.traffic.startedRequest(on: socket)
        return server.isStopping.load(ordering: .sequentiallyConsistent) ? send(.overloaded) : true
    }

    /// Takes part of the body. Memory is counted as it arrives, so a Content-Length alone reserves nothing.
    func take(_ part: UnsafeRawBufferPointer) -> Bool {
        received += part.count
        server.traffic.received(part.count, on: socket)
        if received > limit {
            refusal = .tooLarge(limit: limit)
        } else if refusal == nil, !server.traffic.hold(received, outOf: Limits.Server.bodyBytes, on: socket, for: peer)
        {
            refusal = .overloaded
        }
        if refusal == nil { body += part } else { body = [] }
        return received <= limit + Limits.Server.largeBodyBytes
    }

    func finish() -> Bool {
        if let refusal { return send(refusal) }
        server.traffic.startedWork(on: socket)
        guard !server.isForMetrics else { return send(server.handler.metricsReply()) }
        guard let endpoint else { return send(server.handler.isHealthy ? .healthy : .unhealthy) }
        let reply = server.handler.reply(to: exchange(&body, with: []), at: endpoint, from: peer)
        let fits = server.traffic.hold(reply.body.count, outOf: Limits.Server.bodyAndAnswerBytes, on: socket, for: peer)
        return send(fits ? reply : .overloaded)
    }

    private func send(_ reply: Reply) -> Bool {
        server.traffic.startedAnswer(of: reply.body.count, on: socket)
        let made = reply.body.withUnsafeBytes {
            MHD_create_response_from_buffer($0.count, UnsafeMutablePointer(mutating: $0.start), .RESPMEM_MUST_COPY)
        }
        guard let response = made else { return false }
        defer { MHD_destroy_response(response) }
        for (name, value) in reply.headers { MHD_add_response_header(response, name, value) }
        MHD_add_response_header(response, "Cache-Control", "no-store")
        return MHD_queue_response(connection, reply.status, response) == .YES
    }

    /// Only the last address of the last such header comes from the proxy. The client could have forged the others.
    private var forwardedFor: Peer? {
        var last: UnsafePointer<CChar>?
        withUnsafeMutablePointer(to: &last) { last in
            let visit: MHD_KeyValueIterator = { last, _, name, value in
                if let name, strcasecmp(name, "X-Forwarded-For") == 0 {
                    last?.assumingMemoryBound(to: UnsafePointer<CChar>?.self).pointee = value
                }
                return .YES
            }
            MHD_get_connection_values(connection, .HEADER_KIND, visit, last)
        }
        let entries = last.map { String(cString: $0).split { $0 == "," || $0.isWhitespace } }
        return entries?.last.flatMap { Peer(String($0)) }
    }
}
