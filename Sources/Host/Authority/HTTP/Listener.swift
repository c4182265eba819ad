import Glibc
import MortiseCore
import MortiseHTTP

/// The socket that `--listen` or `--metrics-listen` names.
struct Listener {
    let socket: Descriptor
    /// Has the actual port, even if 0 was asked for.
    let url: String

    /// Plain HTTP is for loopback alone, unless `isPublic` says that nothing private is served.
    init(on place: String, namedBy option: String, isEncrypted: Bool, isPublic: Bool = false) throws {
        guard let colon = place.lastIndex(of: ":"), let port = UInt16(place[colon...].dropFirst()),
            case let written = place[..<colon], case let host = written.filter({ $0 != "[" && $0 != "]" }),
            !host.isEmpty
        else {
            throw MortiseError(
                .badInput, "\(option) takes HOST:PORT, not \(place.quoted).",
                advice: "Give one like 127.0.0.1:8080, or [::]:443 for every address.")
        }
        var hints = addrinfo()
        var found = UnsafeMutablePointer<addrinfo>?.none
        hints.ai_socktype = Int32(SOCK_STREAM.rawValue)
        hints.ai_flags = AI_NUMERICSERV
        let status = getaddrinfo(host, String(port), &hints, &found)
        defer { freeaddrinfo(found) }
        guard status == 0, let address = found?.pointee, let own = Peer(address.ai_addr) else {
            throw MortiseError(
                .badInput, "\(host.quoted) is no address: \(String(cString: gai_strerror(status))).",
                advice: "Give \(option) an address of this machine.")
        }
        guard isEncrypted || isPublic || WebAddress.isLoopback(own.text) else {
            throw MortiseError(
                .badInput, "Plain HTTP is served only on loopback, which \(host.quoted) is not.",
                advice: "Add --tls-cert and --tls-key, or listen on 127.0.0.1 behind a proxy that ends TLS.")
        }
        do { socket = try Self.listen(at: address, called: place) } catch {
            throw MortiseError(.failed, "\(error)", advice: "Choose another port or address, or stop what is using it.")
        }
        url = "\(isEncrypted ? "https" : "http")://\(written):\(Self.port(of: socket))"
    }

    private static func listen(at address: addrinfo, called place: String) throws(SystemError) -> Descriptor {
        let type = address.ai_socktype | Int32(SOCK_CLOEXEC.rawValue | SOCK_NONBLOCK.rawValue)
        let socket = Descriptor(
            try systemCall("listen on \(place)") { Glibc.socket(address.ai_family, type, 0) }, name: place)
        func set(_ level: Int, _ option: Int32, to value: Int32) {
            setsockopt(socket.number, Int32(level), option, [value], socklen_t(MemoryLayout<Int32>.size))
        }
        set(Int(SOL_SOCKET), SO_REUSEADDR, to: 1)
        if address.ai_family == AF_INET6 { set(Int(IPPROTO_IPV6), IPV6_V6ONLY, to: 0) }
        try systemCall("listen on \(place)") { bind(socket.number, address.ai_addr, address.ai_addrlen) }
        try systemCall("listen on \(place)") { Glibc.listen(socket.number, Int32(Limits.Server.connections)) }
        return socket
    }

    private static func port(of socket: Descriptor) -> UInt16 {
        // The port is at the same offset in an IPv4 address.
        var address = sockaddr_in6()
        var length = socklen_t(MemoryLayout<sockaddr_in6>.size)
        withUnsafeMutablePointer(to: &address) {
            $0.withMemoryRebound(to: sockaddr.self, capacity: 1) { _ = getsockname(socket.number, $0, &length) }
        }
        return UInt16(bigEndian: address.sin6_port)
    }
}
