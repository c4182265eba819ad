extension MortiseError {
    package static let forgotten = MortiseError(
        .failed,
        "The authority has lost this device, or changes that it has seen, as after a restore from a backup. "
            + "This vault may be the only copy of some data.",
        remedy: .advice(
            "Save what you need with `mortise export` and `mortise doc get`. Then run `mortise sign-in --reset --yes`.")
    )

    package static let notManaged = MortiseError(
        .refused, "This is a personal vault, which has no authority.",
        remedy: .advice("It is never stale, and is the only copy of its data, so there is nothing to do."))

    package static let revoked = MortiseError(
        .unenrolled, "This device was revoked by its authority, and its vault is erased.",
        remedy: .signInAfterRevocation)
}
