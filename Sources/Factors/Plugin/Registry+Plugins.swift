import Glibc
import MortiseEngine

extension Registry {
    /// The folders of the plugins that this user or the machine has installed for Mortise's agent.
    ///
    /// `MORTISE_HOME` and `XDG_DATA_HOME` count as they do for the agent.
    public static var pluginFolders: [String] {
        func variable(_ name: String) -> String? {
            getenv(name).map { String(cString: $0) }.flatMap { $0.hasPrefix("/") ? $0 : nil }
        }
        let data = variable("XDG_DATA_HOME") ?? variable("HOME").map { "\($0)/.local/share" }
        let own = (variable("MORTISE_HOME") ?? data.map { "\($0)/mortise" }).map { "\($0)/factors" }
        // A set-user-ID program must not run what its caller's environment points to.
        return (geteuid() == getuid() ? [own].compactMap(\.self) : [])
            + ["/etc/mortise/factors", "/usr/local/lib/mortise/factors", "/usr/lib/mortise/factors"]
    }

    /// This registry, with each executable `mortise-factor-KIND` in `folders` as a factor. Their paths must be absolute.
    ///
    /// A plugin is looked for when its kind is needed, and runs as this process's user. `log` gets its standard error.
    public func withPlugins(
        in folders: [String] = pluginFolders, log: @escaping @Sendable (Kind, String) -> Void = { _, _ in }
    ) -> Registry {
        adding(PluginHost(folders: folders, account: nil, log: log))
    }
}
