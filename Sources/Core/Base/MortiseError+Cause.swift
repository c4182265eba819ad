extension MortiseError {
    /// What exactly went wrong, where a caller may want to act on that. Later releases add cases.
    @nonexhaustive
    public enum Cause: Equatable, Sendable {
        /// Nothing more is known than the error's code.
        case other
        /// There is no vault.
        case noVault
        /// Another process has the vault.
        case inUse
        /// The vault is locked.
        case locked
        /// The vault was locked while this was under way.
        case lockedMeanwhile
        /// The vault's keys or factors were changed while this was under way. It can be tried again.
        case changedMeanwhile
        /// The device was revoked by its authority, and the vault is erased.
        case revoked
        /// A managed vault is stale, and a check-in with its authority would end that.
        case checkInNeeded
        /// A managed vault opens only after the person has signed in again.
        case signInNeeded
        /// A managed vault may hold data that its authority lacks, so it was not replaced.
        case mayBeOnlyCopy
        /// The device key is gone, or is not on this machine. The recovery key opens the vault.
        case deviceKeyLost
        /// The device key cannot answer just now, as when a TPM is busy or switched off. Nothing is lost.
        case deviceKeyUnavailable
        /// The header is damaged. The recovery key may still open the vault.
        case headerDamaged
        /// A factor of this kind is not here, as when a security key is not plugged in.
        case factorAbsent(Kind)
        /// An enrolment of this kind will never open the vault again.
        case factorInvalidated(Kind)
        /// A guess was wrong. `triesLeft` is nil where there is no limit.
        case wrongGuess(Kind, triesLeft: Int?)
        /// After wrong guesses, this kind may not be tried for a while.
        case mustWait(Kind, seconds: Int)
        /// A login's password has missed, so no more are tried.
        case followingPaused
        /// The disk is full, and nothing was changed.
        case diskFull
        /// The disk, or the files' permissions, allow no write.
        case readOnlyDisk
        /// A commit failed, and may yet show after a restart.
        case commitInDoubt
        /// A page of the database is damaged. A rotation rebuilds it.
        case badPage
        /// There is a named key of that name already.
        case keyExists
        /// There is no document of that name.
        case noSuchDocument
        /// One document's entry or file is damaged. Other documents are not affected.
        case documentDamaged
        /// Bytes that were stored or received do not have the layout that they should.
        case malformedData
        /// Something was stored by a later release.
        case newerFormat
    }
}

extension MortiseError {
    package init(newerFormat version: Int, of thing: String, readingUpTo latest: Int) {
        self.init(
            .unavailable,
            "The \(thing) has format \(version), from a newer Mortise; this one reads format \(latest). "
                + "It was left as it is.", remedy: .upgrade, cause: .newerFormat)
    }
}
