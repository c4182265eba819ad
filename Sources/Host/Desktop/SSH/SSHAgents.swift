import Glibc
import MortiseSystem
import MortiseWire

/// Finds the person's SSH agents.
///
/// The bus starts the service with systemd's environment, which may name another agent than the session's terminals use.
/// So the session leaves a link to its own. That is a file and not a call, which a sandboxed app could make too.
enum SSHAgents {
    private static var folder: String? { environment("XDG_RUNTIME_DIR").map { "\($0)/mortise-desktop" } }

    /// Over SSH it is one on another machine, which must not be given the keys.
    private static var ownSocket: String? { environment("SSH_CONNECTION") == nil ? environment("SSH_AUTH_SOCK") : nil }

    static var mayExist: Bool { ownSocket != nil || folder != nil }

    static var sockets: Set<String> {
        Set([ownSocket, folder.map { "\($0)/ssh-agent" }].compactMap { $0.flatMap(resolvedPath) }).filter(isUsers)
    }

    /// An ended session's path in /tmp may since have become another user's.
    static func isUsers(socket: String) -> Bool {
        func owner(of path: String) -> uid_t? { try? Files.status(of: path)?.st_uid }
        return owner(of: socket) == geteuid() && [0, geteuid()].contains(owner(of: Files.parent(of: socket)))
    }

    /// Makes this process's agent known to the service.
    static func announce() throws {
        guard let folder, let socket = ownSocket else { return }
        try Files.makeFolder(folder)
        try Files.remove("\(folder)/ssh-agent")
        try systemCall("link to \(socket)") { symlink(socket, "\(folder)/ssh-agent") }
    }

    /// Becomes readable at the next ``announce()``.
    static func watch() -> Descriptor? {
        guard let folder, (try? Files.makeFolder(folder)) != nil else { return nil }
        return .watching([folder], for: IN_CREATE)
    }
}
