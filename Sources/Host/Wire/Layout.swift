import Glibc
import MortiseBase

/// Where an agent keeps its files. The CLI and the agent work it out alike.
package struct Layout: Sendable {
    package static let system = Layout(
        state: "/var/lib/mortise", factors: "/etc/mortise/factors", socket: "/run/mortise/agent.sock")

    /// Holds the device keys, the logs and the agent's lock.
    package let state: String
    package let vaults: String
    package let socket: String
    /// Where plugins of one's own go.
    private let factors: String

    /// Serves only a fill, so that it can be handed to a sandbox.
    package var fillSocket: String { "\(Files.parent(of: socket))/fill.sock" }
    package var device: String { "\(state)/device" }
    package var logs: String { "\(state)/log" }
    package var agentLock: String { "\(state)/agent.lock" }

    /// One's own plugins, and then those that were installed with this program.
    package var pluginFolders: [String] { [factors, Files.parent(of: programFolder()) + "/lib/mortise/factors"] }

    private init(state: String, data: String? = nil, factors: String? = nil, socket: String) {
        (self.state, self.socket) = (state, socket)
        (vaults, self.factors) = ("\(data ?? state)/vaults", factors ?? "\(data ?? state)/factors")
    }

    /// The layout of the agent that serves this user, and whether that is the system's.
    package static func ofCaller() throws -> (layout: Layout, isSystem: Bool) {
        if let layout = try overridden() { return (layout, false) }
        return isSystemInstalled ? (system, true) : (try personal(), false)
    }

    /// The layout under `MORTISE_HOME`, if that is set.
    package static func overridden() throws -> Layout? {
        guard var home = environment("MORTISE_HOME") else { return nil }
        if !home.hasPrefix("/") {
            guard let current = getcwd(nil, 0) else {
                throw SystemError(code: errno, action: "find the current folder")
            }
            defer { free(current) }
            home = String(cString: current) + "/" + home
        }
        return Layout(state: home, socket: "\(home)/agent.sock")
    }

    /// The XDG folders. The device key is state rather than data, so that a backup of the data leaves it out.
    package static func personal() throws -> Layout {
        func folder(_ variable: String, orInHome fallback: String) throws -> String {
            if let path = environment(variable), path.hasPrefix("/") { return "\(path)/mortise" }
            guard let home = environment("HOME"), home.hasPrefix("/") else {
                throw MortiseError(
                    .failed, "There is nowhere to keep a vault: HOME is not set.",
                    remedy: .advice("Set HOME or MORTISE_HOME."))
            }
            return "\(home)/\(fallback)/mortise"
        }
        let state = try folder("XDG_STATE_HOME", orInHome: ".local/state")
        // The socket lies with the lock, not in XDG_RUNTIME_DIR: cron and su lack that, yet must find the same agent.
        return Layout(
            state: state, data: try folder("XDG_DATA_HOME", orInHome: ".local/share"),
            socket: "\(state)/agent.sock")
    }

    /// Whether this machine has a system agent, running or not.
    private static var isSystemInstalled: Bool { access(system.socket, F_OK) == 0 || access(system.state, F_OK) == 0 }
}

/// The folder of the running program.
package func programFolder() -> String {
    // Only the link is read: after an upgrade, the file that it names is gone.
    var path = [CChar](repeating: 0, count: Int(PATH_MAX))
    let length = max(0, readlink("/proc/self/exe", &path, path.count))
    return Files.parent(of: String(decoding: path[..<length].map(UInt8.init(bitPattern:)), as: UTF8.self))
}

/// The value of an environment variable. An empty one counts as unset.
package func environment(_ name: String) -> String? {
    getenv(name).map { String(cString: $0) }.flatMap { $0.isEmpty ? nil : $0 }
}
