extension Header {
    /// The offline window as it was last saved. Nil in a personal vault.
    package var window: OfflineWindow? {
        guard let membership, let terms = policy.managed else { return nil }
        let grant = membership.grant
        return OfflineWindow(
            freshness: membership.freshness, length: min(grant.window, .seconds(terms.maxOfflineSeconds)),
            signInAfter: terms.signInEverySeconds.map { .seconds($0) - max(.zero, grant.time - grant.signedInAt) },
            obstacle: membership.policyConflict.map { MortiseError(.reconnect, $0, remedy: .resetCache) }
                ?? (hasFormerPassword ? .formerPassword : nil))
    }

    /// The header under the policy that its key was last split by.
    package var asApplied: Header {
        guard let applied = membership?.applied else { return self }
        var header = self
        header.policy = applied.policy
        header.mainWay = applied.mainWay
        header.membership?.applied = nil
        return header
    }

    /// Whether a new policy has a main way for which there are no shares yet.
    package var awaitsMainWay: Bool { membership?.applied != nil && !ways.contains(mainWay) }

    /// Why the baseline may not be tried until a sign-in, if this is the baseline and it is at its threshold.
    func threshold(of enrollment: Enrollment) -> MortiseError? {
        guard enrollment.kind == policy.baseline, let tries = policy.managed?.baselineTries,
            enrollment.attempts.misses >= tries
        else { return nil }
        return MortiseError(
            .reconnect,
            "After \(enrollment.attempts.misses.counting("wrong try", plural: "wrong tries")) in a row, "
                + "\(enrollment.label.quoted) works again only once you sign in.", remedy: .signInOrReset)
    }

    /// Throws `refused` in a managed vault. `reason` completes "A managed vault …".
    package func checkPersonal(because reason: String, _ remedy: Remedy) throws {
        guard membership != nil else { return }
        throw MortiseError(.refused, "A managed vault \(reason).", remedy: remedy)
    }
}
