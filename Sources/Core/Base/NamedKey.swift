/// When a named key is given out.
@nonexhaustive public enum KeyLifetime: String, Sendable {
    /// While the vault is unlocked.
    case unlocked
    /// From an unlock until the session ends. It outlives a screen lock, sleep and the idle lock.
    case session
    /// Only just after a way has been given for it.
    case fresh
}

/// What can be listed of a named key. It holds no secret.
public struct NamedKey: Equatable, Sendable {
    /// Its name, which is apart from those of records.
    public let name: String

    /// When it is given out.
    public let lifetime: KeyLifetime

    /// The folders or disks that Mortise has encrypted with it.
    public package(set) var usedBy: [String]

    package init(name: String, lifetime: KeyLifetime, usedBy: [String]) {
        self.name = name
        self.lifetime = lifetime
        self.usedBy = usedBy
    }

    package var json: JSON {
        JSON([
            "name": .string(name), "lifetime": .string(lifetime.rawValue), "usedBy": .array(usedBy.map(JSON.string)),
        ])
    }
}
