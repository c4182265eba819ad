import Glibc
import MortiseCore
import MortiseWire

/// Tells systemd, if it started this agent, that the socket listens. Logins at boot wait for that.
func announceReadiness() {
    guard var name = environment("NOTIFY_SOCKET").map({ Array($0.utf8) }) else { return }
    // That stands for a name outside the file system.
    if name.first == UInt8(ascii: "@") { name[0] = 0 }
    var address = sockaddr_un()
    address.sun_family = sa_family_t(AF_UNIX)
    let type = Int32(SOCK_DGRAM.rawValue | SOCK_CLOEXEC.rawValue)
    guard name.count <= MemoryLayout.size(ofValue: address.sun_path), case let sender = socket(AF_UNIX, type, 0),
        sender >= 0
    else { return }
    defer { close(sender) }
    withUnsafeMutableBytes(of: &address.sun_path) { $0.copyBytes(from: name) }
    let message = Array("READY=1".utf8)
    let length = socklen_t(MemoryLayout<sa_family_t>.size + name.count)
    withUnsafePointer(to: address) {
        $0.withMemoryRebound(to: sockaddr.self, capacity: 1) {
            _ = sendto(sender, message, message.count, 0, $0, length)
        }
    }
}
