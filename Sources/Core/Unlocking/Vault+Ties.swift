// Which enrolments vouch for a login. Deciding who may ask is the agent's job.
extension Vault {
    /// Lets the present enrolments vouch for logins to `account`, or with nil lets none. Returns those that now do.
    ///
    /// Any process of the user can enrol a factor once it has a proof, so only root may ask for this.
    package func tieEnrollments(to account: Account?) throws -> [FactorStatus] {
        guard try !verifiedHeader().isOlderCopy || account == nil else {
            throw MortiseError(.refused, Self.olderCopyWarning, remedy: .advice("Have its owner unlock it first."))
        }
        let header = try editHeader { header in
            header.membership?.tie = account
            let live = header.enrollments.filter { $0.isLive && $0.kind != header.policy.accountPassword }
            // The recovery key is tied only to stand in for another factor.
            let hasLogin = header.membership != nil || live.contains { header.policy.canVouch($0.kind) }
            for enrollment in live where hasLogin || account == nil {
                header.update(enrollment.id) { $0.tie = account }
            }
        }
        return header.enrollments.map { status(of: $0, in: header) }.filter(\.vouchesForLogin)
    }

    /// Whether any enrolment, or a managed vault's sign-in, is tied to `account`.
    package func hasTie(to account: Account) throws -> Bool {
        let header = try verifiedHeader()
        return header.membership?.tie == account || header.enrollments.contains { $0.tie == account }
    }

    package func isRecoveryKeyTied(to account: Account) throws -> Bool {
        let header = try verifiedHeader()
        return header.enrollments.contains { $0.kind == header.policy.recovery && $0.tie == account }
    }

    /// Whether root has tied a managed vault's account to this login.
    package func signInVouches(for account: Account) throws -> Bool { try membership().tie == account }

    func tell(_ asking: Mediator, ofUntied enrollments: [Enrollment]) {
        guard !enrollments.isEmpty else { return }
        let labels = enrollments.map(\.label.quoted).joined(separator: ", ")
        asking.say(
            "The policy allows a way to log in that root has not seen, so these no longer log you in: \(labels). "
                + "Root can tie them again with `mortise login enable`.")
    }
}
