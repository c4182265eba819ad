import Glibc
import MortiseBase

/// A URL that is safe to send secrets to: HTTPS, or plain HTTP to this machine itself.
package struct WebAddress: Equatable, Sendable {
    package private(set) var text: String
    /// Whether it is HTTP without TLS.
    package let isPlain: Bool

    /// Throws `badInput` for any other URL. `role` is how the error message refers to it.
    ///
    /// `allowingPlain` is for a protocol that keeps its own secrets, and so may use plain HTTP to any host.
    package init(_ text: String, as role: String, allowingPlain: Bool = false) throws {
        func refuse(_ cause: String) -> MortiseError {
            MortiseError(
                .badInput, "The \(role), \(text.inert.quoted), \(cause).",
                remedy: .advice("Give one like https://vault.example.com."))
        }
        self.text = text
        isPlain = text.lowercased().hasPrefix("http://")
        guard isPlain || text.lowercased().hasPrefix("https://") else {
            throw refuse("does not start with \(allowingPlain ? "http:// or " : "")https://")
        }
        let rest = text.utf8.dropFirst(isPlain ? 7 : 8)
        let place = String(decoding: rest.prefix { !"/?#".utf8.contains($0) }, as: UTF8.self)
        guard !place.isEmpty, !place.utf8.contains(UInt8(ascii: "@")), text.utf8.count <= Limits.nameBytes,
            text.utf8.allSatisfy({ 0x21..<0x7f ~= $0 && $0 != UInt8(ascii: "\\") })
        else { throw refuse("is not the address of a server") }
        let host = place.hasPrefix("[") ? place.dropFirst().prefix { $0 != "]" } : place.prefix { $0 != ":" }
        guard !isPlain || allowingPlain || Self.isLoopback(String(host)) else {
            throw refuse("is plain HTTP, which is allowed only on loopback")
        }
    }

    /// The address of `path`, which starts with a slash, beneath this one.
    package func appending(_ path: String) -> WebAddress {
        var address = self
        address.text = String(text.reversed().drop { $0 == "/" }.reversed()) + path
        return address
    }

    /// Whether a host, written without brackets, is a loopback address or "localhost". No name is resolved.
    package static func isLoopback(_ host: String) -> Bool {
        var four = in_addr()
        var six = in6_addr()
        var loopback = in6addr_loopback
        if inet_pton(AF_INET, host, &four) == 1 { return UInt32(bigEndian: four.s_addr) >> 24 == 127 }
        if inet_pton(AF_INET6, host, &six) == 1 { return memcmp(&six, &loopback, MemoryLayout<in6_addr>.size) == 0 }
        return host.lowercased() == "localhost"
    }
}
