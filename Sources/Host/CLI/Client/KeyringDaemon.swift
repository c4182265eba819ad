import Glibc
import MortiseSystem
import MortiseWire

/// The user's gnome-keyring-daemon, reached at the control socket through which its own PAM module changes passwords.
struct KeyringDaemon {
    private static let changeOperation = 2
    private static let accepted = 0
    private static let denied = 1

    private let path: String
    /// An idle connection, which becomes readable if the daemon goes away.
    let presence: Descriptor

    /// Throws unless the daemon is running.
    init() throws {
        let folder = environment("GNOME_KEYRING_CONTROL") ?? environment("XDG_RUNTIME_DIR").map { $0 + "/keyring" }
        path = (folder ?? "/run/user/\(geteuid())/keyring") + "/control"
        presence = try Self.connect(to: path)
    }

    /// Sets the login keyring's password to `new`, creating the keyring if need be. False if `old` does not open it.
    func changePassword(from old: Secret, to new: Secret) throws -> Bool {
        let body = ByteWriter.secret { writer in
            writer.u32(Self.changeOperation)
            writer.secret(old)
            writer.secret(new)
        }
        let socket = try Self.connect(to: path)
        try socket.write(
            ByteWriter.secret { writer in
                // The daemon reads the sender's credentials with this byte. The length includes its own four bytes.
                writer.u8(0)
                writer.u32(4 + body.count)
                writer.append(body)
            })
        guard try waitForAny([(socket, POLLIN)], until: Machine.uptime + Limits.Wait.keyringDaemon) != nil,
            let (_, result) = try? ByteReader.decode(socket.read(upTo: 8), { (try $0.u32(), try $0.u32()) }),
            result == Self.accepted || result == Self.denied
        else {
            throw MortiseError(
                .unavailable, "gnome-keyring did not say whether it changed the login keyring's password.",
                advice: "Run this again.")
        }
        return result == Self.accepted
    }

    private static func connect(to path: String) throws -> Descriptor {
        guard let socket = try? UnixSocket.connect(to: path), try Channel(socket).peer().uid == geteuid() else {
            throw MortiseError(
                .unavailable, "No gnome-keyring of yours is listening at \(path).",
                advice: "Run this in your desktop session, or after `gnome-keyring-daemon --start`.")
        }
        return socket
    }
}
