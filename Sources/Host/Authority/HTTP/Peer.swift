import Glibc

/// An IP address. An IPv4-mapped IPv6 address is stored as IPv4.
struct Peer: Hashable, Sendable {
    static let unknown = Peer(bytes: [0, 0, 0, 0])

    private let bytes: [UInt8]

    private init(bytes: [UInt8]) {
        let isMapped = bytes.starts(with: [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff])
        self.bytes = isMapped ? Array(bytes.suffix(4)) : bytes
    }

    init?(_ address: UnsafePointer<sockaddr>?) {
        guard let address, case let raw = UnsafeRawPointer(address) else { return nil }
        switch Int32(address.pointee.sa_family) {
        case AF_INET:
            self.init(bytes: withUnsafeBytes(of: raw.loadUnaligned(as: sockaddr_in.self).sin_addr, Array.init))
        case AF_INET6:
            self.init(bytes: withUnsafeBytes(of: raw.loadUnaligned(as: sockaddr_in6.self).sin6_addr, Array.init))
        default: return nil
        }
    }

    init?(_ text: String) {
        var bytes = [UInt8](repeating: 0, count: 16)
        if inet_pton(AF_INET, text, &bytes) == 1 {
            bytes.removeLast(12)
        } else if inet_pton(AF_INET6, text, &bytes) != 1 {
            return nil
        }
        self.init(bytes: bytes)
    }

    /// The part of the address that rate limits count by. One IPv6 host commonly has a whole /64.
    var network: [UInt8] { Array(bytes.prefix(8)) }

    var text: String {
        var text = [CChar](repeating: 0, count: Int(INET6_ADDRSTRLEN))
        inet_ntop(bytes.count == 4 ? AF_INET : AF_INET6, bytes, &text, socklen_t(INET6_ADDRSTRLEN))
        return String(decoding: text.prefix { $0 != 0 }.map { UInt8(bitPattern: $0) }, as: UTF8.self)
    }
}
