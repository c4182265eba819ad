/// The next step after a failure. Core picks one, and each host puts it into its own words.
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
    case listKeys
    case mendKeys
    case enroll(Kind)
    case useWay(String)
    case enrollAgain
    case dropOldFactors
    case tieAgain
    case changeBaseline
    case changePolicy
    case mendPolicy
    case askAdministrator
    case checkIn
    case signIn
    case signInOrReset
    case signInAfterRevocation
    case signInAfterDestroy
    case signInWithNewPassword
    case signInWithFormerPassword
    case saveThenReset
    case listAppHistory
    case mendAppItems
    case undoAppKey
    case resetForNewPassword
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
    case saveDocuments
    case stopOtherProgram
    case installSuffixList
    case signInInsteadOfBackup
    case signInAtSystemAgent
    case storeCodeKey
    case useDefaultLength
    case mendAlphabet
    /// A factor's own advice, and then what to do if it is lost for good.
    case absent(String?)
    /// The same where a recovery needs a new one.
    case absentInRecovery(String?)
    /// Advice that suits every host as it is.
    case advice(String)
}
