extension MortiseError {
    package static let forgotten = MortiseError(
        mayBeOnlyCopy:
            "The authority has lost this device, or changes that it has seen, as after a restore from a backup.")

    package init(mayBeOnlyCopy reason: String) {
        self.init(
            .failed, "\(reason) This vault may be the only copy of some data.", remedy: .saveThenReset,
            cause: .mayBeOnlyCopy)
    }

    package static let formerPassword = MortiseError(
        .reconnect, "The account's password was changed.", remedy: .signInWithNewPassword, cause: .signInNeeded)

    package static let notManaged = MortiseError(
        .refused, "This is a personal vault, which has no authority.",
        remedy: .advice("It is never stale, and is the only copy of its data, so there is nothing to do."))

    package static let destroyedByUser = MortiseError(
        .unenrolled, "This device's managed vault was destroyed, and the account needs a new one.",
        remedy: .signInAfterDestroy)

    package static let revoked = MortiseError(
        .unenrolled, "This device was revoked by its authority, and its vault is erased.",
        remedy: .signInAfterRevocation, cause: .revoked)
}
