/// What a host may log. None of these can carry a secret or the name of a record, and only `opened` has labels.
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
    case locked
    case lockedWhenIdle
    case lockedAfterSleep
    case erased
    /// Or was revoked, which the error then says.
    case wentStale(MortiseError)
    case checkedIn(hasNewPolicy: Bool)
    case signedIn
    case synchronized(SyncSummary)
    /// It follows `erased`.
    case revoked
}
