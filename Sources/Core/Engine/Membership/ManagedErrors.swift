extension MortiseError {
    package static let forgotten = MortiseError(
        mayBeOnlyCopy:
            "The authority has lost this device, or changes that it has seen, as after a restore from a backup.")

    package init(mayBeOnlyCopy cause: String) {
        self.init(
            .failed, "\(cause) This vault may be the only copy of some data.",
            remedy: .advice(
                "Save what you need with `mortise export` and `mortise doc get`. Then run `mortise sign-in --reset --yes`."
            ))
    }

    static let formerPassword = MortiseError(
        .reconnect, "The account's password was changed.",
        remedy: .advice("Run `mortise sign-in` with the new one. The vault keeps its data and its other factors."))

    package static let notManaged = MortiseError(
        .refused, "This is a personal vault, which has no authority.",
        remedy: .advice("It is never stale, and is the only copy of its data, so there is nothing to do."))

    package static let destroyedByUser = MortiseError(
        .unenrolled, "This device's managed vault was destroyed, and the account needs a new one.",
        remedy: .advice(
            "Run `mortise sign-in`. To do without one, ask root to run `mortise destroy --yes --user NAME`."))

    package static let revoked = MortiseError(
        .unenrolled, "This device was revoked by its authority, and its vault is erased.",
        remedy: .signInAfterRevocation, cause: .revoked)
}
