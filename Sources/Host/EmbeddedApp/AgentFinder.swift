import CLibc

/// Finds the agent as the `mortise` command does.
enum AgentFinder {
    /// Which socket the agent has, and who besides root may listen there.
    struct Place: ~Copyable {
        let socket: Path
        let owner: uid_t
    }

    /// Nil where only the command can tell: a personal agent that may serve another data folder than the usual one.
    ///
    /// `home` stands in for the environment, for root when it asks another user's agent.
    static func place(ofUser uid: uid_t, home: CText? = nil) throws(ClientError) -> Place? {
        if let folder = variable("MORTISE_HOME") {
            return folder.isEmpty ? nil : Place(socket: try Path.joining(folder, "/agent.sock"), owner: uid)
        }
        if let system = try systemAgent() { return system }
        if let home { return Place(socket: try Path.joining(home, "/.local/state/mortise/agent.sock"), owner: uid) }
        guard var state = try xdgFolder("XDG_STATE_HOME", orInHome: "/.local/state"),
            let data = try xdgFolder("XDG_DATA_HOME", orInHome: "/.local/share"), try serves(state, data)
        else { return nil }
        try state.append("/agent.sock")
        return Place(socket: state, owner: uid)
    }

    /// Nil unless this machine has one.
    static func systemAgent() throws(ClientError) -> Place? {
        let socket = try Path.starting(with: "/run/mortise/agent.sock")
        let hasState = try Path.starting(with: "/var/lib/mortise").exists == true
        return hasState || socket.exists == true ? Place(socket: socket, owner: 0) : nil
    }

    /// A set-user-ID host's environment is its caller's, and is not heeded.
    static func variable(_ name: CText) -> CText? { secure_getenv(name.start).map { CText($0) } }

    /// Whether the state folder's link leads to the data folder, and no other data folder has ever used it.
    private static func serves(_ state: borrowing Path, _ data: borrowing Path) throws(ClientError) -> Bool {
        guard try state.appending("/others").exists == false, let linked = try state.appending("/data").identity(),
            let own = try data.identity()
        else { return false }
        return linked == own
    }

    private static func xdgFolder(_ name: CText, orInHome fallback: CText) throws(ClientError) -> Path? {
        if let folder = variable(name), !folder.isEmpty { return try Path.joining(folder, "/mortise") }
        guard let home = variable("HOME"), !home.isEmpty else { return nil }
        return try Path.joining(home, fallback).appending("/mortise")
    }
}

extension Path {
    static func joining(_ start: CText, _ rest: CText) throws(ClientError) -> Path {
        var path = try starting(with: start)
        try path.append(rest)
        return path
    }

    func appending(_ rest: CText) throws(ClientError) -> Path {
        try withText { text throws(ClientError) in try Path.joining(text, rest) }
    }

    fileprivate func identity() throws(ClientError) -> (dev_t, ino_t)? {
        var status = stat()
        return try withText { stat($0.start, &status) } == 0 ? (status.st_dev, status.st_ino) : nil
    }
}
