/// Keeps the vault's password in step with the account's, and knows when it is not.
package struct PasswordFollower: VaultOperation {
    package let engine: UnlockEngine

    /// Changes the password as the account's has just changed, and leaves the lock state as it was.
    ///
    /// Throws `unenrolled` if there is no password to change.
    package func carryPassword(from old: Secret, to new: Secret) throws {
        let header = try engine.guesses.betweenGuesses { try headers.verified() }
        try requirePassword(in: header)
        try header.checkNewBaseline()
        guard !header.isOlderCopy else { throw MortiseError(.refused, "An older copy of the vault was put back.") }
        guard header.opensWithPasswordAlone else {
            throw MortiseError(.refused, "Its main way, \"\(header.mainWay)\", needs more than the password.")
        }
        let way = header.policy.accountPassword.description
        if !header.isFollowingPaused {
            do {
                let proof = Proof(with: way, asking: KnownPassword(password: old))
                return try engine.changeBaseline(proof: proof, asking: KnownPassword(password: new))
            } catch let error as MortiseError where error.code == .wrongSecret {
                try headers.edit { $0.isFollowingPaused = true }
            }
        }
        // The account's new password may be the one that the vault already has. Try it, unless a miss would earn a
        // delay.
        let differs = MortiseError(.wrongSecret, "It had already come to differ from the account's.")
        guard let password = try headers.verified().enrollments(named: way).first,
            password.attempts.allowsMissWithoutDelay
        else {
            throw differs
        }
        do {
            try lockState.operation {
                try unlocker.take(Proof(with: way, asking: KnownPassword(password: new)), for: $0)
            }
        } catch let error as MortiseError where error.code == .wrongSecret {
            throw differs
        }
        try headers.edit { $0.following = [] }
    }

    /// Notes that root has set the account's password. It pauses nothing, since the two may still be the same.
    package func notePasswordReset() throws {
        try requirePassword(in: headers.verified())
        try headers.edit { header in
            if header.opensWithPasswordAlone { header.following = header.following.union(.reset).subtracting(.told) }
        }
    }

    /// Why the passwords may differ, if the user has not been told yet. This marks it as told.
    package func takeUntoldDrift() throws -> PasswordDrift? {
        guard try headers.verified().following.untoldDrift != nil else { return nil }
        // Following also looks paused while another login's password is being checked.
        return try engine.guesses.betweenGuesses {
            var drift: PasswordDrift?
            try headers.edit { header in
                drift = header.following.untoldDrift
                if drift != nil { header.following.insert(.told) }
            }
            return drift
        }
    }

    package func isForSingleSignOn() throws -> Bool { try headers.withHeader { $0.header.policy.signIn == .sso } }

    private func requirePassword(in header: Header) throws {
        guard header.policy.baseline == header.policy.accountPassword else {
            throw MortiseError(.unenrolled, "A vault for single sign-on has no password.")
        }
    }
}

extension Header {
    fileprivate var opensWithPasswordAlone: Bool {
        policy.ways(among: [(policy.accountPassword, .guessable)]).contains(Way([policy.accountPassword]))
    }
}

/// Why the account's password may no longer be the vault's.
package enum PasswordDrift: Sendable {
    case missed
    case reset
}

extension PasswordSync {
    fileprivate var untoldDrift: PasswordDrift? {
        contains(.told) ? nil : contains(.paused) ? .missed : contains(.reset) ? .reset : nil
    }
}
