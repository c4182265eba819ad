import CMortiseLinux
import Glibc
import MortiseSystem

/// Where an agent keeps its files. The command and the agent compute the same paths.
package struct Layout: Sendable {
    package static let system = Layout(
        state: "/var/lib/mortise", factors: "/etc/mortise/factors", socket: "/run/mortise/agent.sock")

    /// Holds the device keys, the logs and the agent's lock.
    package let state: String
    package let vaults: String
    package let socket: String
    /// Where the user's or the administrator's own plugins go.
    private let factors: String
    /// Set until an agent has recorded which data folder the state folder serves.
    private var newOwner: StateOwner?
    /// Whether the state folder was last used with another data folder.
    package private(set) var isChangingOwner = false

    /// This socket serves only `fill`, so that it can be handed to a sandbox.
    package var fillSocket: String { "\(Files.parent(of: socket))/fill.sock" }
    package var device: String { "\(state)/device" }
    package var logs: String { "\(state)/log" }
    /// The PAM module reads this folder too.
    package var ties: String { "\(state)/ties" }
    /// Holds a list of each vault's encrypted folders.
    package var folderLists: String { "\(state)/folders" }
    package var agentLock: String { "\(state)/agent.lock" }
    package var hasPersonalVault: Bool { access("\(vaults)/personal/vault.db", F_OK) == 0 }

    /// Locally added plugins first, then those that were installed with this program.
    package var pluginFolders: [String] { [factors, Files.parent(of: programFolder()) + "/lib/mortise/factors"] }

    private init(state: String, data: String? = nil, factors: String? = nil, socket: String) {
        self.state = state
        self.socket = socket
        vaults = "\(data ?? state)/vaults"
        self.factors = factors ?? "\(data ?? state)/factors"
    }

    /// The layout of the agent that serves this user, and whether that is the system's.
    package static func ofCaller() throws -> (layout: Layout, isSystem: Bool) {
        if let layout = try overridden() { return (layout, false) }
        return isSystemInstalled ? (system, true) : (try personal(), false)
    }

    /// The layout under `MORTISE_HOME`, if that is set.
    package static func overridden() throws -> Layout? {
        guard var home = getenv("MORTISE_HOME").map({ String(cString: $0) }) else { return nil }
        // A failed `mktemp` or a misspelt variable leaves it empty, in a script that meant to use a scratch vault.
        guard !home.isEmpty else {
            throw MortiseError(
                .badInput, "MORTISE_HOME is set, but empty.",
                advice: "Set it to a folder, or run `unset MORTISE_HOME` to use your usual vault.")
        }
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
        let owner = StateOwner(
            state: try xdgFolder("XDG_STATE_HOME", orInHome: ".local/state"),
            data: try xdgFolder("XDG_DATA_HOME", orInHome: ".local/share"),
            defaultData: environment("HOME").map { "\($0)/.local/share/mortise" })
        let role = owner.role
        let state = role == .guest ? owner.guestState : owner.state
        // The socket is beside the lock, not in XDG_RUNTIME_DIR: cron and su lack that, yet must find the same agent.
        var layout = Layout(state: state, data: owner.data, socket: "\(state)/agent.sock")
        layout.isChangingOwner = role == .newOwner
        if layout.isChangingOwner || role == .owner && !owner.isRecorded { layout.newOwner = owner }
        return layout
    }

    /// Whether the state folder is unwritable, so that an agent cannot create its socket and its lock.
    package var isReadOnly: Bool {
        var folder = state
        while folder != "/", access(folder, F_OK) != 0 { folder = Files.parent(of: folder) }
        guard access(folder, W_OK) == 0 else { return true }
        // Inside a locked folder, such as a home that is yet to be recovered, nothing can be made.
        return folder != state && mortise_is_in_locked_folder(folder)
    }

    /// Records which data folder the state folder serves. The agent calls this once it holds the lock.
    package func recordOwner() throws {
        // The default data folder needs no record, so a full disk must not keep its agent from starting.
        do { try newOwner?.record() } catch { if isChangingOwner { throw error } }
    }

    private static func xdgFolder(_ variable: String, orInHome fallback: String) throws -> String {
        if let path = environment(variable) {
            guard path.hasPrefix("/") else {
                throw MortiseError(
                    .badInput, "\(variable) is \(path.quoted), which is not an absolute path.",
                    advice: "Start it with a slash, or unset it to use ~/\(fallback).")
            }
            return "\(path)/mortise"
        }
        guard let home = environment("HOME"), home.hasPrefix("/") else {
            throw MortiseError(
                .failed, "There is nowhere to keep a vault: HOME is not set.", advice: "Set HOME or MORTISE_HOME.")
        }
        return "\(home)/\(fallback)/mortise"
    }

    /// Whether this machine has a system agent, running or not.
    private static var isSystemInstalled: Bool { access(system.socket, F_OK) == 0 || access(system.state, F_OK) == 0 }
}

/// The folder of the running program.
package func programFolder() -> String {
    // Only the link is read: after an upgrade, the file that it names is gone.
    Files.parent(of: linkTarget("/proc/self/exe") ?? "")
}

/// What a symbolic link holds. Nil if the path is not one.
package func linkTarget(_ path: String) -> String? {
    var target = [CChar](repeating: 0, count: Int(PATH_MAX))
    let length = readlink(path, &target, target.count)
    return length < 0 ? nil : String(decoding: target[..<length].map(UInt8.init(bitPattern:)), as: UTF8.self)
}

/// The value of an environment variable. An empty one counts as unset.
package func environment(_ name: String) -> String? {
    getenv(name).map { String(cString: $0) }.flatMap { $0.isEmpty ? nil : $0 }
}

/// The absolute path with symbolic links resolved. Nil if the path does not exist.
package func resolvedPath(_ path: String) -> String? {
    guard let resolved = realpath(path, nil) else { return nil }
    defer { free(resolved) }
    return String(cString: resolved)
}
