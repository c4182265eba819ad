import Glibc

/// The address of a Unix socket.
@_spi(System) public struct UnixAddress {
    private var address = sockaddr_un()

    /// `name` is a path, or an abstract name that starts with a NUL. Returns nil if it is too long.
    public init?(_ name: String) {
        guard name.utf8.count < MemoryLayout.size(ofValue: address.sun_path) else { return nil }
        address.sun_family = sa_family_t(AF_UNIX)
        withUnsafeMutableBytes(of: &address.sun_path) { $0.copyBytes(from: name.utf8) }
    }

    /// Passes the address and its length to a call such as `bind` or `connect`.
    public func withPointer(_ call: (UnsafePointer<sockaddr>?, socklen_t) -> Int32) -> Int32 {
        withUnsafeBytes(of: address) {
            call($0.baseAddress?.assumingMemoryBound(to: sockaddr.self), socklen_t($0.count))
        }
    }
}
