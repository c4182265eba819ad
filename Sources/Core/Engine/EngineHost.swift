/// What a host such as the agent adds to an engine. An app needs none of it.
package struct EngineHost: Sendable {
    package let resourceLimits: (any ResourceLimits)?
    let observer: @Sendable (VaultEvent) -> Void
    /// Words a remedy in the host's terms, such as the command to type.
    let hint: (@Sendable (Remedy) -> String)?

    package init(
        resourceLimits: (any ResourceLimits)? = nil, hint: (@Sendable (Remedy) -> String)? = nil,
        observer: @escaping @Sendable (VaultEvent) -> Void = { _ in }
    ) {
        self.resourceLimits = resourceLimits
        self.hint = hint
        self.observer = observer
    }
}

/// An event that a host may log. None carries a secret or a record's name, and only `opened` has labels.
package enum VaultEvent: Equatable, Sendable {
    case provisioned
    case recovered
    /// It has a device key of another kind than before.
    case rebound(DeviceProtection)
    /// A way was given, for an unlock, a proof or a login. `factors` are the enrolments that answered.
    case opened(way: String, purpose: String, factors: [FactorStatus])
    case missed(Kind, id: String)
    case enrolled(Kind, id: String)
    case removed(Kind, id: String)
    case invalidated(Kind, id: String)
    case rotated(damagedRecords: Int)
    /// A database with bad pages was replaced by what could be read of it.
    case rebuilt
    case olderCopyFound
    /// The folder was copied while documents were written, and those now have the versions that the copy caught.
    case copyRepaired(documents: Int)
    /// An unlock has loaded keys with the lifetime `session`, or the set of those has changed.
    case sessionKeysHeld
    case locked
    case lockedWhenIdle
    case lockedAfterSleep
    case erased
    /// The offline window has ended, or the device was revoked. The error says which.
    case wentStale(MortiseError)
    case checkedIn(hasNewPolicy: Bool)
    case signedIn
    case synchronized(SyncSummary)
    /// It follows `erased`.
    case revoked
}
