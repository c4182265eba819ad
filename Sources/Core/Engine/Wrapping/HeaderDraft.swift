/// An enrolment that has passed its test and awaits its shares.
package struct NewEnrollment: Sendable {
    package var enrollment: Enrollment
    package var publicKey: [UInt8]

    package init(enrollment: Enrollment, publicKey: [UInt8]) {
        self.enrollment = enrollment
        self.publicKey = publicKey
    }
}

/// A header that is being changed, by someone who holds the account key.
package struct HeaderDraft {
    package var header: Header
    /// Whether the commit must replace the account key, because something that could unwrap it no longer may.
    var rotates = false
    package var managedSecrets: ManagedSecrets?
    /// The enrolments that a change of policy has cost their ties.
    private(set) var untied: [Enrollment] = []
    private var isFollowingAuthority = false
    private var keyring: Keyring
    private var recipients = Recipients()

    /// Starts from nothing.
    init(new header: Header) {
        self.header = header
        keyring = Keyring(policy: header.policy)
    }

    /// Starts from a stored header, and checks it against the keyring.
    init(_ header: Header, keys: VaultKeys) throws {
        (keyring, recipients, _) = try header.openKeyring(with: keys.account)
        self.header = header.asApplied
        managedSecrets = keyring.managedSecrets
        rotates = header.isRotationDue || header.isOlderCopy
        guard let membership = header.membership else { return }
        managedSecrets?.policyVersion = membership.grant.policyVersion
        isFollowingAuthority = membership.applied != nil
        var following = header
        following.membership?.applied = nil
        if isFollowingAuthority { replaceHeader(with: following) }
    }

    mutating func makeKeyRoot() { keyring.keyRoot = .random() }

    /// Carries over whatever a later release has put into the keyring of a vault that is being recovered.
    mutating func inherit(_ former: Keyring) { keyring = former }

    /// Adds an enrolment, in place of any that has its ID.
    mutating func add(_ new: NewEnrollment) {
        let tolerated = header.enrollments.filter(header.isKeptAgainstPolicy)
        defer { rotates = rotates || tolerated.contains { header.ban(on: $0) != nil } }
        if let old = header[id: new.enrollment.id] {
            header.update(old.id) { $0 = new.enrollment }
            rotates = rotates || old.isLive
        } else {
            header.enrollments.append(new.enrollment)
        }
        if new.enrollment.kind == header.policy.accountPassword { header.following = [] }
        recipients.add(new)
    }

    /// Adds an enroller's enrolments. Throws if the factors or the policy have changed since it began.
    package mutating func add(madeBy enroller: Enroller) throws {
        guard enroller.header.keyring == header.keyring else { throw MortiseError.changedMeanwhile }
        for new in enroller.made { add(new) }
    }

    /// Adds enrolments that were wrapped anew for the same secret. They keep their current ties and counters.
    mutating func add(rewrappedBy enroller: Enroller) throws {
        let current = header
        try add(madeBy: enroller)
        for id in enroller.made.map(\.enrollment.id) {
            guard let old = current[id: id], old.isLive else { throw MortiseError.changedMeanwhile }
            header.update(id) {
                $0.tie = old.tie
                $0.attempts = old.attempts
            }
        }
    }

    /// Takes a header with another policy. If that removes a way or an enrolment, it rotates: old copies of a wrapper
    /// would still open the vault.
    ///
    /// Root tied each enrolment for the ways that it then had. One that gains a way loses its tie.
    mutating func replaceHeader(with new: Header) {
        let ways = new.ways
        let usable = new.usable.map(\.id)
        let oldWays = header.ways
        let oldUsable = header.usable.map(\.id)
        let keepsAll =
            Set(oldWays).isSubset(of: ways) && oldUsable.allSatisfy(usable.contains)
            && header.spareWays.allSatisfy { header.spares(for: $0).count <= new.spares(for: $0).count }
            && header.spareWays.allSatisfy(new.spareWays.contains)
        rotates = rotates || !keepsAll
        let logins = ways.filter { $0.kinds.allSatisfy(new.policy.canVouch) }
        let losingTies = new.usable.filter { enrollment in
            let isUnbanned = !oldUsable.contains(enrollment.id)
            return enrollment.tie != nil
                && logins.contains { $0.holds(enrollment.kind) && (isUnbanned || !oldWays.contains($0)) }
        }
        header = new
        for enrollment in losingTies { header.update(enrollment.id) { $0.tie = nil } }
        untied += losingTies
    }

    package mutating func remove(_ id: String) {
        rotates = rotates || header[id: id]?.isLive == true
        header.enrollments.removeAll { $0.id == id }
        header.replaceMainWayIfIncomplete()
    }

    /// The finished header: the account key split anew, and every share sealed to its enrolments.
    func sealed(under keys: VaultKeys) throws -> Header {
        // A policy that came during this change must not leave the vault with no main way.
        guard !isFollowingAuthority || header.ways.contains(header.mainWay) else { throw MortiseError.changedMeanwhile }
        var header = header
        header.generation = keys.generation
        header.isRotationDue = false
        header.isOlderCopy = false
        header.replaceMainWayIfIncomplete()
        let usable = header.usable
        let wrappers = try KeySplit.wrappers(of: keys.account, for: header.ways) { _ in usable }
        let spareWrappers = try KeySplit.wrappers(of: keys.account, for: header.spareWays, holders: header.spares)
        for enrollment in header.enrollments where enrollment.isLive {
            guard let publicKey = recipients.publicKey(of: enrollment) else { throw Keyring.damaged }
            let boxes = try [wrappers, spareWrappers].map {
                try $0[enrollment.id]?.sealed(to: publicKey, for: enrollment, in: keys.generation) ?? []
            }
            header.update(enrollment.id) {
                $0.wrapper = boxes[0]
                $0.spareWrapper = boxes[1]
            }
        }
        if let managedSecrets { try header.renewEscrow(of: keys.account, dataKey: managedSecrets.dataKey) }
        var keyring = keyring
        keyring.policy = header.policy
        keyring.managedSecrets = managedSecrets
        keyring.recovery = header.enrollments.first { $0.kind == header.policy.recovery && !spareWrappers.isEmpty }
            .flatMap(recipients.recipient)
        try header.seal(keyring, recipients: recipients, under: keys)
        return header
    }
}
