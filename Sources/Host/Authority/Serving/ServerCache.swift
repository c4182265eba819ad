import MortiseCore

/// The keys and policies that a server keeps in memory. Each request reads their versions, so none outlives a change.
final class ServerCache: Sendable {
    private let loadedKeys: Guarded<Keys>
    private let policies = Guarded<(version: Int64, byGroups: [[Int64]: IssuedPolicy])>((0, [:]))

    init(keys: Keys) { loadedKeys = Guarded(keys) }

    var keys: Keys { loadedKeys.withLock { $0 } }

    func refreshKeys(to version: Int64, load: () throws -> Keys) throws {
        guard loadedKeys.withLock({ $0.version }) != version else { return }
        let keys = try load()
        loadedKeys.withLock { $0 = keys }
    }

    /// The policy may be newer than `version`, if it has just been replaced.
    func policy(version: Int64, groups: [Int64], load: () throws -> IssuedPolicy) throws -> IssuedPolicy {
        if let policy = policies.withLock({ $0.version == version ? $0.byGroups[groups] : nil }) { return policy }
        let policy = try load()
        policies.withLock { policies in
            if policies.version != version || policies.byGroups.count >= Limits.Server.cachedPolicies {
                policies = (version, [:])
            }
            policies.byGroups[groups] = policy
        }
        return policy
    }
}
