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

    /// Whether a newer policy has a main way for which the key has not been wrapped yet.
    package var awaitsMainWay: Bool { membership?.applied != nil && !ways.contains(mainWay) }

    /// The error for a managed vault's baseline that has used up its tries, and is blocked until a sign-in. Otherwise
    /// nil.
    func threshold(of enrollment: Enrollment) -> MortiseError? {
        guard enrollment.kind == policy.baseline, let tries = policy.managed?.baselineTries,
            enrollment.attempts.misses >= tries
        else { return nil }
        return MortiseError(
            .reconnect,
            "After \(enrollment.attempts.misses.counting("wrong try", plural: "wrong tries")) in a row, "
                + "\(enrollment.label.quoted) works again only once you sign in.", remedy: .signInOrReset,
            cause: .signInNeeded)
    }

    /// Throws `refused` in a managed vault. `reason` completes "A managed vault …".
    package func checkPersonal(because reason: String, _ remedy: Remedy) throws {
        guard membership != nil else { return }
        throw MortiseError(.refused, "A managed vault \(reason).", remedy: remedy)
    }
}

extension ManagedSecrets {
    /// Whether the header's policy is one that this authority signed, and no older than the last that was split by.
    func vouches(for header: Header) -> Bool {
        guard let membership = header.membership else { return false }
        return membership.address.hasHad(authority) && membership.grant.policyVersion >= policyVersion
            && (try? header.policy.replaced(by: Policy(managedJSON: membership.grant.policy))) == header.policy
    }
}
