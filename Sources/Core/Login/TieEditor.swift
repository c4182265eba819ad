/// Changes and reports which enrolments are tied to a login account. The agent decides who may ask.
package struct TieEditor: VaultOperation {
    package let engine: UnlockEngine

    /// Lets the present enrolments vouch for logins to `account`, or with nil lets none. Returns those that now do.
    ///
    /// Any process of the user can enrol a factor once it has a proof, so only root may ask for this.
    package func tieEnrollments(to account: Account?) throws -> [FactorStatus] {
        guard try !headers.verified().isOlderCopy || account == nil else {
            throw MortiseError(.refused, Header.olderCopyWarning, remedy: .advice("Have its owner unlock it first."))
        }
        // A factor that needs no person would let any process of the user's log in.
        let kinds = account == nil ? [] : try headers.header().enrollments.map(\.kind).distinct
        let unattended = kinds.filter { registry[$0]?.needsPerson == false }
        let header = try headers.edit { header in
            header.membership?.tie = account
            for enrollment in header.enrollments where unattended.contains(enrollment.kind) {
                header.update(enrollment.id) { $0.tie = nil }
            }
            let live = header.enrollments.filter {
                $0.isLive && $0.kind != header.policy.accountPassword && !unattended.contains($0.kind)
            }
            // The recovery key is tied only to stand in for another factor.
            let hasLogin = header.membership != nil || live.contains { header.policy.canVouch($0.kind) }
            for enrollment in live where hasLogin || account == nil {
                header.update(enrollment.id) { $0.tie = account }
            }
        }
        return header.enrollments.map { statusReader.status(of: $0, in: header) }.filter(\.vouchesForLogin)
    }

    /// Whether any enrolment, or a managed vault's sign-in, is tied to `account`.
    package func hasTie(to account: Account) throws -> Bool {
        let header = try headers.verified()
        return header.membership?.tie == account || header.enrollments.contains { $0.tie == account }
    }

    package func isRecoveryKeyTied(to account: Account) throws -> Bool {
        let header = try headers.verified()
        return header.enrollments.contains { $0.kind == header.policy.recovery && $0.tie == account }
    }

    /// The ID of the enrolment, and so of the tie, that a new one of `kind` would end.
    package func enrollmentReplaced(byNew kind: Kind) throws -> String? {
        let header = try headers.verified()
        return try header.replaced(byNew: registry.require(kind), label: nil)?.id
    }

    /// Whether root has tied a managed vault's account to this login.
    package func signInVouches(for account: Account) throws -> Bool { try headers.membership().tie == account }

}
