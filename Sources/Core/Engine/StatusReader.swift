/// Reports the state of a vault and of its factors.
package struct StatusReader: VaultOperation {
    package let engine: UnlockEngine

    package func status() -> VaultStatus {
        lockState.lockIfIdle()
        let found = headers.currentState()
        let header = found.loaded?.header
        let trouble = found.trouble
        var status = VaultStatus(
            state: lockState.state, protection: header?.protection ?? found.protection ?? devices.usualProtection)
        if status.state != .unenrolled || trouble?.cause != .noVault {
            status.reason = trouble?.message
            status.remedy = trouble?.remedy
        }
        status.holdsSessionKeys = lockState.sessionKeys?.isEmpty == false
        guard let header else { return status }
        var ways = header.ways.filter { !header.isOlderCopy || header.policy.isProof($0) }
        if header.isOlderCopy { status.reason = Header.olderCopyWarning }
        if header.awaitsMainWay {
            ways = [header.asApplied.mainWay]
            status.reason =
                "The authority has changed the main way to \"\(header.mainWay)\". The next unlock sets it up."
        }
        if let membership = header.membership, let window = lockState.window {
            status.managed = ManagedStatus(membership, in: window)
            let trouble = window.staleness ?? (membership.isForgotten ? .forgotten : nil)
            status.reason = trouble?.message ?? status.reason ?? window.warning
            status.remedy = trouble?.remedy ?? status.remedy
            if window.staleness != nil { try? headers.withState(within: HeaderKeeper.briefWait, headers.saveElapsed) }
        }
        status.factors = factors(of: header)
        status.ways = (ways.filter { $0 == header.mainWay } + ways.filter { $0 != header.mainWay }).map(\.description)
        status.idleLockSeconds = header.policy.idleLockSeconds
        status.isFollowingPaused = header.isFollowingPaused
        status.conditions = conditions(on: ways, under: header.policy)
        status.spareWays = header.spareWays.map(\.description)
        status.incompleteSpareWays = header.policy.recoverWith.map(\.description).filter {
            !status.spareWays.contains($0)
        }
        return status
    }

    private func conditions(on ways: [Way], under policy: Policy) -> [String] {
        let limits = ways.compactMap { way in
            policy.timeLimit(of: way).map {
                "\(way) only within \($0.secondsRoundedUp.asTimeSpan) of the last use of the \(policy.baseline)"
            }
        }
        return limits
            + policy.unattendedWays.filter(ways.contains).map {
                "\($0) by itself" + (engine.unattended.isOpen ? "" : ", but not until someone has unlocked the vault")
            }
    }

    /// The enrolments. Unlike ``status()``, it throws where there is no usable vault.
    package func factors() throws -> [FactorStatus] { factors(of: try headers.verified()) }

    private func factors(of header: Header) -> [FactorStatus] {
        let ways = header.ways
        return header.enrollments.map { status(of: $0, in: header, among: ways) }
    }

    /// The states of one kind's enrolments.
    package func states(of kind: Kind) throws -> [[UInt8]] {
        try headers.verified().enrollments.filter { $0.kind == kind && $0.isLive }.map(\.state)
    }

    /// Throws, with the reason, unless the enrolment's factor says that it could be used now.
    package func probe(_ id: String) throws {
        guard let enrollment = try headers.verified()[id: id] else { throw MortiseError.changedMeanwhile }
        do { try registry.require(enrollment.kind).probe(state: enrollment.state) } catch {
            throw MortiseError(error, from: enrollment.kind)
        }
    }

    /// Whether the device key holds the current anchor. If not, a rollback by one change would go unnoticed.
    package func isAnchored() throws -> Bool { try headers.withHeader { $0.isAnchored || $0.header.isOlderCopy } }

    /// The clock of the vault's device, if it has one.
    package func poweredTime() throws -> Duration? {
        let header = try headers.header()
        return try devices.key(of: header).poweredTime(for: header.binding)
    }

    func warning(about enrollment: Enrollment, in header: Header) -> String? {
        guard let warning = registry.warning(about: enrollment) else { return nil }
        guard header.isKeptAgainstPolicy(enrollment) else { return warning }
        return warning
            + " That is against the policy. It works only because the main way needs it, until you enrol another."
    }

    package func status(of enrollment: Enrollment, in header: Header) -> FactorStatus {
        status(of: enrollment, in: header, among: header.ways)
    }

    /// The error of an enrolment whose every way has a time limit that has passed.
    private func expiry(of enrollment: Enrollment, in header: Header, among ways: [Way]) -> MortiseError? {
        guard header.policy.hasTimeLimits else { return nil }
        let count = header.sinceBaseline?.advanced(to: clock.now())
        let expiries = ways.filter { $0.holds(enrollment.kind) }.map { header.expiry(of: $0, after: count) }
        return expiries.contains(nil) ? nil : expiries.first ?? nil
    }

    func status(of enrollment: Enrollment, in header: Header, among ways: [Way]) -> FactorStatus {
        var status = FactorStatus(id: enrollment.id, kind: enrollment.kind, label: enrollment.label)
        status.vouchesForLogin = enrollment.tie != nil && header.policy.canVouch(enrollment.kind)
        status.options = enrollment.actualOptions
        status.reason = warning(about: enrollment, in: header)
        status.isEnoughAlone = header.ban(on: enrollment) == nil && ways.contains(Way([enrollment.kind]))
        if header.isQuick(enrollment) {
            status.triesLeft = enrollment.isLive ? max(0, header.tries(of: enrollment) - enrollment.attempts.misses) : 0
        }
        if enrollment.kind == header.policy.baseline, let tries = header.policy.managed?.baselineTries {
            status.triesLeft = max(0, tries - enrollment.attempts.misses)
        }
        if let invalidationReason = enrollment.invalidationReason {
            status.state = .invalidated
            status.reason = invalidationReason
        } else if let ban = header.ban(on: enrollment) {
            status.state = .forbidden
            status.reason = ban.message + (status.reason.map { " \($0)" } ?? "")
        } else if !registry.has(enrollment.kind) {
            status.state = .unavailable
            status.reason = MortiseError(notInstalled: enrollment.kind).message
        } else if let obstacle = header.threshold(of: enrollment) ?? expiry(of: enrollment, in: header, among: ways) {
            status.state = .waiting
            status.reason = obstacle.message
        } else if let wait = enrollment.attempts.wait(at: clock.now()) {
            status.state = .waiting
            status.retryAfter = wait.secondsRoundedUp
        }
        return status
    }
}

extension ManagedStatus {
    fileprivate init(_ membership: Membership, in window: OfflineWindow) {
        self.init(
            authority: membership.address.url, account: membership.address.account.text, device: membership.device.id,
            lastChecked: membership.grant.time, lastSynchronized: membership.lastSynchronized,
            expiresAt: membership.grant.time + window.limit,
            secondsLeft: window.staleness == nil ? window.left.secondsRoundedUp : 0,
            vouchesForLogin: membership.tie != nil)
    }
}
