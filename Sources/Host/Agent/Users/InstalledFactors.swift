import MortiseCore
@_spi(Agent) import MortiseFIDO2
import MortiseFactors
@_spi(Agent) import MortisePlugin
import MortiseWire

/// The factors that one user can enrol: the built-in ones, and plugins, which are not run until they are needed.
struct InstalledFactors: Sendable {
    private let plugins: PluginHost
    let registry: Registry

    init(settings: Settings, account: Account?, keyAccess: KeyAccess?, log: @escaping @Sendable (Kind, String) -> Void)
    {
        let owner = account.map { (name: $0.name, uid: $0.uid) }
        let plugins = PluginHost(folders: settings.layout.pluginFolders, account: owner, log: log)
        let key = SecurityKey(devices: settings.securityKeys, access: keyAccess)
        self.plugins = plugins
        registry = Registry(builtIn: [Password(), PIN(), Passcode(), RecoveryKey(), key]).adding(plugins)
    }

    func stopPlugins() { plugins.stopAll() }

    func awaitStoppedPlugins() { plugins.awaitStopped() }

    /// Every kind, with the reason for each plugin that cannot be used. It runs each plugin that has not been run yet.
    func list() -> [InstalledKind] {
        let builtIn = registry.factors.map(\.kind)
        return builtIn.map { entry(for: $0) }
            + plugins.installed.map { name in
                let kind = Kind(name)
                guard kind.isWellFormed, !builtIn.contains(kind) else { return misnamed(kind) }
                return entry(for: kind, at: plugins.path(of: kind))
            }
    }

    private func entry(for kind: Kind, at path: String? = nil) -> InstalledKind {
        var entry = InstalledKind(kind: kind.description)
        entry.path = path
        do {
            let factor = try registry.require(kind)
            entry.title = factor.title
            entry.strength = factor.strength.rawValue
        } catch {
            entry.problem = MortiseError(error)
        }
        return entry
    }

    private func misnamed(_ kind: Kind) -> InstalledKind {
        var entry = InstalledKind(kind: kind.description)
        entry.path = plugins.path(of: kind)
        let cause = kind.isWellFormed ? "that of a built-in factor" : "not [a-z][a-z0-9-]{0,31}"
        entry.problem = MortiseError(
            .unavailable, "The plugin \(entry.path ?? "") is not used: its kind is \(cause).",
            advice: "Rename or remove it.")
        return entry
    }
}
