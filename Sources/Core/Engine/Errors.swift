/// The failures that more than one operation reports.
extension MortiseError {
    package static let noVault = MortiseError(.unenrolled, "There is no vault.", remedy: nil, cause: .noVault)

    package static let locked = MortiseError(.inputNeeded, "The vault is locked.", remedy: .unlock, cause: .locked)

    package static let overtakenByLock = MortiseError(
        .cancelled, "The vault was locked meanwhile.", remedy: .retry, cause: .lockedMeanwhile)

    static let followingPaused = MortiseError(
        .refused, "A login password missed, so logins no longer try theirs.", remedy: nil, cause: .followingPaused)

    package static let needsPerson = MortiseError(
        .refused, "A fresh key takes a way in which a person takes part, and that one needs nobody.",
        remedy: .advice("Use another way, such as the main one."))

    static let beingMoved = MortiseError(.unavailable, "The vault is being moved to another agent.", remedy: .retry)

    package static let leavingHardware = MortiseError(
        .unavailable, "The vault was bound to a TPM, and there is none here to bind it to.", remedy: .agreeToSoftware)

    package static let changedMeanwhile = MortiseError(
        .failed, "The vault's keys or factors were changed meanwhile, so this change was not made.", remedy: .retry,
        cause: .changedMeanwhile)

    package init(inUseAt path: String) {
        self.init(
            .unavailable, "Another process has the vault in \(path) open.", remedy: .advice("Stop it, then try again."),
            cause: .inUse)
    }
}
