/// What would mend a failure. Core picks one; each host words it for its own users.
package enum Remedy: Equatable, Sendable {
    case unlock
    case recover
    case recoverWithPolicy
    case restoreBackup
    case rebuild
    case forgotten
    case forgottenWhenManaged
    case agreeToSoftware
    case bindToHardware
    case doWithoutHardware
    case destroyFirst
    case upgrade
    case freeSpace
    case retry
    case listFactors
    case listKinds
    case listRecords
    case enroll(Kind)
    case useWay(String)
    case changeBaseline
    case changePolicy
    case mendPolicy
    case askAdministrator
    case checkIn
    case signIn
    case signInOrReset
    case signInAfterRevocation
    case resetCache
    case setClock
    case sync
    case mendRecords
    case listDocuments
    case mendDocuments
    case mendHistory
    case inspectDamage
    case listVersions
    case readOnlyDisk
    case treatAsDocument
    /// A factor's own advice, and then what to do if it is lost for good.
    case absent(String?)
    /// The same where a recovery needs a new one.
    case absentInRecovery(String?)
    /// A device key's own advice. Where a vault needs a new one, a host may add how to do without it.
    case deviceTrouble(String)
    /// Words that need no host to complete them.
    case advice(String)
}
