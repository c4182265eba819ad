extension Vault {
    static let olderCopyWarning =
        "An older copy of this vault was put back. Recent records may be missing, and factors that were since "
        + "removed may be back, so check them. Quick factors and login ties were dropped."

    /// Says where the vault stands. It asks no factor, and does not count as use.
    public func status() -> VaultStatus {
        lockIfIdle()
        var trouble: MortiseError?
        do { _ = try verifiedHeader() } catch { trouble = MortiseError(error) }
        let (found, header) = disk.withLock { disk in
            let protection = disk.storage?.header.protection ?? disk.protection ?? usualProtection
            return (VaultStatus(state: session.withLock { $0.state }, protection: protection), disk.storage?.header)
        }
        var status = found
        if status.state != .unenrolled || trouble != .noVault {
            (status.reason, status.remedy) = (trouble?.message, trouble?.remedy)
        }
        guard let header else { return status }
        var ways = header.ways.filter { !header.isOlderCopy || header.policy.isProof($0) }
        if header.isOlderCopy { status.reason = Self.olderCopyWarning }
        if header.awaitsMainWay {
            ways = [header.asDealt.mainWay]
            status.reason =
                "The authority has changed the main way to \"\(header.mainWay)\". The next unlock sets it up."
        }
        if let membership = header.membership, let window = session.withLock({ $0.window }) {
            status.managed = ManagedStatus(membership, in: window)
            let trouble = window.staleness ?? (membership.isForgotten ? .forgotten : nil)
            status.reason = trouble?.message ?? status.reason ?? window.warning
            status.remedy = trouble?.remedy ?? status.remedy
            if window.staleness != nil { saveElapsed() }
        }
        try? withStorage { storage in
            let last = try LastBackup(in: storage.store.records.notes)
            status.lastBackup = last?.time
            status.hasChangedSinceBackup = try last == nil || last?.state != storage.store.records.lineage.current()
            if let age = last.map({ Int(clock.now().wallTime.components.seconds - $0.time) }),
                age >= (status.hasChangedSinceBackup ? Limits.changedBackupDays : Limits.backupDays) * 86400
            {
                status.overdueBackupSeconds = age
            }
            if status.state == .locked, !storage.store.isWritable {
                // No guess can be charged. A way that needs none still opens it, for reading.
                status.state = .unavailable
                status.reason = Database.readOnly.message
                status.remedy = .readOnlyDisk
            }
        }
        status.factors = header.enrollments.map { self.status(of: $0, in: header) }
        status.ways = (ways.filter { $0 == header.mainWay } + ways.filter { $0 != header.mainWay }).map(\.description)
        status.idleLockSeconds = header.policy.idleLockSeconds
        status.isFollowingPaused = header.isFollowingPaused
        return status
    }

    /// The enrolments. Unlike ``status()``, it throws where there is no usable vault.
    package func factors() throws -> [FactorStatus] {
        let header = try verifiedHeader()
        return header.enrollments.map { status(of: $0, in: header) }
    }

    /// The states of one kind's enrolments.
    package func states(of kind: Kind) throws -> [[UInt8]] {
        try verifiedHeader().enrollments.filter { $0.kind == kind && $0.isLive }.map(\.state)
    }

    /// The policy in force. It can be read while the vault is locked.
    public func policy() throws -> Policy { try verifiedHeader().policy }

    /// Throws unless there is a vault, this device vouches for it, and its database is sound throughout.
    package func checkDatabase() throws {
        _ = try verifiedHeader()
        guard try withStorage({ try $0.store.isSound() }) else {
            throw Database.malformed
        }
    }

    /// Throws, with the reason, unless the enrolment's factor says that it could be used now.
    package func probe(_ id: String) throws {
        guard let enrollment = try verifiedHeader()[id: id] else { throw MortiseError.changedMeanwhile }
        do { try registry.require(enrollment.kind).probe(state: enrollment.state) } catch {
            throw MortiseError(error, from: enrollment.kind)
        }
    }

    /// Whether the device key has recorded the last change. If not, the copy before it would pass for the newest.
    package func isAnchored() throws -> Bool { try withStorage { $0.isAnchored || $0.header.isOlderCopy } }

    /// Whether the folder holds a vault, in whatever state. It opens nothing.
    package static func exists(at folder: String) -> Bool {
        (try? Files.exists(VaultFolder(path: folder).database)) == true
    }

    package func recordCount() throws -> Int? { try withStorage { try $0.store.records.count() } }

    func status(of enrollment: Enrollment, in header: Header) -> FactorStatus {
        var status = FactorStatus(id: enrollment.id, kind: enrollment.kind, label: enrollment.label)
        status.vouchesForLogin = enrollment.tie != nil && header.policy.canVouch(enrollment.kind)
        status.options = enrollment.actualOptions
        status.reason = warning(about: enrollment, in: header)
        status.isEnoughAlone = header.ban(on: enrollment) == nil && header.ways.contains(Way([enrollment.kind]))
        if header.isQuick(enrollment) {
            status.triesLeft = enrollment.isLive ? max(0, header.tries(of: enrollment) - enrollment.attempts.misses) : 0
        }
        if enrollment.kind == header.policy.baseline, let tries = header.policy.managed?.baselineTries {
            status.triesLeft = max(0, tries - enrollment.attempts.misses)
        }
        if let loss = enrollment.loss {
            (status.state, status.reason) = (.invalidated, loss)
        } else if let ban = header.ban(on: enrollment) {
            (status.state, status.reason) = (.forbidden, ban.message + (status.reason.map { " \($0)" } ?? ""))
        } else if let threshold = header.threshold(of: enrollment) {
            (status.state, status.reason) = (.waiting, threshold.message)
        } else if let wait = enrollment.attempts.wait(at: clock.now()) {
            (status.state, status.retryAfter) = (.waiting, wait.secondsRoundedUp)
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
