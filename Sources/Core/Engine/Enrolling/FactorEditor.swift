/// Changes a vault's factors and policy. A change that cannot succeed is refused before the proof is asked for.
package struct FactorEditor: VaultOperation {
    package let engine: UnlockEngine

    /// `followUp` is called after the commit, while the proof's lease still holds the keys.
    package func addFactor(
        _ kind: Kind, label: String? = nil, options: [String: String] = [:], proof: Proof,
        asking conversation: any Conversation, then followUp: (Lease) -> Void = { _ in }
    ) throws -> FactorStatus {
        try lockState.operation { lease in
            let asking = GuardedConversation(host: conversation, lease: lease)
            let header = try headers.fresh()
            if kind == header.policy.baseline { try header.checkNewBaseline() }
            let label = try label.map { try Name($0, as: "label", limit: Limits.labelBytes).text }
            try Enroller(engine: engine, header: header, asking: asking).check(kind, options: options)
            try header.checkRoom(for: registry.require(kind), label: label)
            try unlocker.take(proof, for: lease)

            let enroller = Enroller(engine: engine, header: try headers.header(), asking: asking)
            try enroller.committing {
                try enroller.enroll(kind, label: label, options: options)
                try enroller.deliverHandOvers()
                try committer.change(asking: asking) { try $0.add(madeBy: enroller) }
            }
            guard let added = enroller.made.first else { throw MortiseError.changedMeanwhile }
            followUp(lease)
            return statusReader.status(of: added.enrollment, in: header)
        }
    }

    func renameFactor(_ name: String, to label: String) throws -> FactorStatus {
        let label = try Name(label, as: "label", limit: Limits.labelBytes).text
        return try headers.withKeys(of: unlocker.unlockedLease()) { loaded, keys in
            var enrollment = try loaded.header.enrollment(named: name)
            enrollment.label = label
            var header = loaded.header
            header.update(enrollment.id) { $0.label = label }
            try loaded.commit(header.resealed(under: keys))
            return statusReader.status(of: enrollment, in: loaded.header)
        }
    }

    func removeFactor(_ name: String, proof: Proof) throws -> FactorStatus {
        try lockState.operation { lease in
            let header = try headers.fresh()
            let enrollment = try header.enrollment(named: name)
            try header.checkRemoval(of: enrollment)
            try unlocker.take(proof, for: lease)
            try committer.change(asking: GuardedConversation(host: proof.conversation, lease: lease)) { draft in
                try draft.header.checkRemoval(of: enrollment)
                draft.remove(enrollment.id)
            }
            if !enrollment.spareWrapper.isEmpty {
                let lost = header.spareWays.filter { (try? headers.header().spareWays.contains($0)) == false }
                proof.conversation.say(
                    "It still helps to open the backups that you have made. If it is lost, replace those."
                        + lost.map { " New ones will not open with \"\($0)\" until you enrol another." }.joined())
            }
            return statusReader.status(of: enrollment, in: header)
        }
    }

    func rotate(proof: Proof) throws {
        try lockState.operation { lease in
            try unlocker.take(proof, for: lease)
            try committer.change(asking: GuardedConversation(host: proof.conversation, lease: lease)) {
                $0.rotates = true
            }
        }
    }

    /// Erases the vault after a proof, for a host whose caller could not simply delete the files.
    package func destroy(proof: Proof) throws {
        try lockState.operation { try unlocker.take(proof, for: $0) }
        try eraser.destroy()
    }

    /// Applies a change to the policy as it is when the proof has been given. Returns a line for each key that changed.
    package func changePolicy(_ policyChange: PolicyChange, proof: Proof) throws -> [String] {
        try lockState.operation { lease in
            let header = try headers.fresh()
            try header.checkPersonal(because: "has its authority's policy", .askAdministrator)
            let policy = try header.policy.changed(by: policyChange)
            let changed = try checkedForUse(applying(policy, to: header))
            if let weak = changed.enrollments.first(where: {
                changed.isKeptAgainstPolicy($0) && !header.isKeptAgainstPolicy($0)
            }) {
                throw MortiseError(
                    .refused,
                    "Under this policy the vault needs \"\(weak.kind)\", and \(weak.label.quoted) falls short of it.",
                    remedy: .enroll(weak.kind))
            }
            try checkWays(of: changed, addedSince: header.policy)
            // The kind may be a plugin that is not installed yet, but is more likely a typing mistake.
            for kind in policy.namedKinds where registry[kind] == nil {
                proof.conversation.say("The policy names \"\(kind)\", and no such factor is installed.")
            }
            var hasGivenBaseline = false
            try unlocker.take(proof, for: lease) { _ in hasGivenBaseline = true }
            let asking = GuardedConversation(host: proof.conversation, lease: lease)
            var changes: [String] = []
            try committer.change(asking: asking) { draft in
                let next = try draft.header.policy.changed(by: policyChange)
                changes = next.changes(since: draft.header.policy)
                try draft.replaceHeader(with: checkedForUse(applying(next, to: draft.header)))
            }
            if hasGivenBaseline { baselineTimer.restart() }
            if header.policy.unattendedWays.isEmpty, !policy.unattendedWays.isEmpty {
                engine.unattended.openUnlessJustLocked(for: lease)
            }
            return changes
        }
    }

    /// The header under another policy, with the main way that goes with it.
    func applying(_ policy: Policy, to header: Header) throws -> Header {
        let policy = try header.policy.replaced(by: policy)
        var header = header
        guard (policy.managed == nil) == (header.policy.managed == nil) else {
            throw MortiseError(.badInput, "That policy is a managed vault's.")
        }
        try policy.checkWays()
        try policy.checkDevice(header.protection)
        header.policy = policy
        header.mainWay = try policy.mainWay(among: header.usable.map(\.kind)) { kind in
            try header.enrollments.first { $0.kind == kind }?.strength ?? registry.require(kind).strength
        }
        header.invalidateExhausted()
        return header
    }

    package func checkedForUse(_ header: Header) throws -> Header {
        let usable = header.usable.map(\.kind)
        for kind in Way(header.mainWay.kinds + header.policy.fallbacks).missing(from: usable) {
            let lack = usable.contains(kind) ? "too few enrolments of it that are" : "no enrolment of it that is"
            throw MortiseError(
                .refused, "Under this policy the vault needs \"\(kind)\", and has \(lack) allowed.",
                remedy: .enroll(kind))
        }
        return header
    }
}

extension Header {
    /// Throws unless the person may choose a new baseline secret by themselves.
    package func checkNewBaseline() throws {
        guard membership != nil else { return }
        let first = policy.signIn == .password ? " The authority's administrator must change the account's first." : ""
        throw MortiseError(
            .reconnect, "A managed vault gets a new \(policy.baseline) only at a sign-in.\(first)",
            remedy: policy.signIn == .password ? .signIn : .resetCache)
    }

    fileprivate func checkRoom(for factor: any Factor, label: String?) throws {
        guard enrollments.count >= Limits.enrollments, replaced(byNew: factor, label: label) == nil else { return }
        throw MortiseError(
            .refused, "The vault has \(Limits.enrollments) factors, which is the most.",
            remedy: .advice("Remove one first."))
    }

    fileprivate func checkRemoval(of enrollment: Enrollment) throws {
        guard enrollment.kind != policy.recovery || membership != nil else {
            throw MortiseError(
                .refused, "The recovery key can be replaced, but never removed.", remedy: .enroll(policy.recovery))
        }
        var without = self
        without.enrollments.removeAll { $0.id == enrollment.id }
        without.replaceMainWayIfIncomplete()
        guard usable.contains(where: { $0.id == enrollment.id }),
            without.mainWay.missing(from: without.usable.map(\.kind)).contains(enrollment.kind)
        else { return }
        let change: Remedy = membership == nil ? .changeBaseline : .resetCache
        throw MortiseError(
            .refused, "\(enrollment.label.quoted) cannot be removed: the main way, \"\(mainWay)\", needs it.",
            remedy: enrollment.kind == policy.baseline ? change : .advice("Enrol another first, or change the policy."))
    }
}
