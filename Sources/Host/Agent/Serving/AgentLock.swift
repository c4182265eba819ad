import Glibc
import MortiseCore
import MortiseWire

/// Allows one agent per state folder, even if two machines mount the folder. The lock file names the holder's host.
struct AgentLock {
    private let file: Descriptor

    init(_ layout: Layout) throws {
        // NFS gives an exclusive lock only on a file that is open for writing.
        file = try Descriptor(path: layout.agentLock, flags: O_RDWR | O_CREAT | O_NOFOLLOW)
        // An agent that no longer answers is exiting, so wait up to five seconds for it.
        for _ in 0..<250 {
            if try file.tryLock() {
                // Best effort, since an agent must start on a full disk too.
                try? file.empty()
                try? file.write(Machine.hostName)
                return
            }
            if (try? UnixSocket.connect(to: layout.socket)) != nil || Self.otherHost(in: layout) != nil { break }
            Machine.pause(milliseconds: 20)
        }
        guard let host = Self.otherHost(in: layout) else {
            throw MortiseError(
                .failed, "Another agent is already running in \(layout.state), here or on a machine that shares it.",
                advice: "Stop it first.")
        }
        throw MortiseError(
            .unavailable, "The vault is in use on the machine \(host.quoted), which shares \(layout.state).",
            advice: "Use it there, or run `mortise agent stop` there. "
                + "For a separate vault here, set MORTISE_HOME to a local folder.")
    }

    private static func otherHost(in layout: Layout) -> String? {
        let host = try? Files.read(layout.agentLock, upTo: 64)?.withExposedBytes { String(decoding: $0, as: UTF8.self) }
        return host == "" || host == Machine.hostName ? nil : host
    }
}
