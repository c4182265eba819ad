// Every change here needs a proof. What would be refused in any case is refused before the proof is asked for.
extension Vault {
    /// Enrols a factor, once it has passed a test-unlock.
    ///
    /// A guessable kind and the recovery key have one enrolment each: adding another replaces it, and rotates.
    @discardableResult
    public func addFactor(
        _ kind: Kind, label: String? = nil, options: [String: String] = [:], proof: Proof,
        asking conversation: any Conversation
    ) throws -> FactorStatus {
        try operation { lease in
            let asking = Mediator(host: conversation, lease: lease)
            let header = try freshHeader()
            if kind == header.policy.baseline { try header.checkNewBaseline() }
            let label = try label.map { try Name($0, as: "label", limit: Limits.labelBytes).text }
            try Enroller(vault: self, header: header, asking: asking).check(kind, options: options)
            try header.checkRoom(for: registry.require(kind), label: label)
            try take(proof, for: lease)

            let enroller = Enroller(vault: self, header: try withStorage { $0.header }, asking: asking)
            try enroller.committing {
                try enroller.enroll(kind, label: label, options: options)
                try enroller.deliverHandOvers()
                try change(asking: asking) { try $0.add(madeBy: enroller) }
            }
            guard let added = enroller.made.first else { throw MortiseError.changedMeanwhile }
            return status(of: added.enrollment, in: header)
        }
    }

    /// Changes the baseline's secret, the password or the passcode, and rotates.
    public func changeBaseline(proof: Proof, asking conversation: any Conversation) throws {
        try addFactor(verifiedHeader().policy.baseline, proof: proof, asking: conversation)
    }

    /// Removes the one enrolment that `name` gives by ID, label or kind, and rotates.
    @discardableResult
    public func removeFactor(_ name: String, proof: Proof) throws -> FactorStatus {
        try operation { lease in
            let header = try freshHeader()
            let enrollment = try header.enrollment(named: name)
            try header.checkRemoval(of: enrollment)
            try take(proof, for: lease)
            try change(asking: Mediator(host: proof.conversation, lease: lease)) { draft in
                try draft.header.checkRemoval(of: enrollment)
                draft.remove(enrollment.id)
            }
            return status(of: enrollment, in: header)
        }
    }

    /// Replaces the account key and the index key. No factor need be present but the proof's.
    public func rotate(proof: Proof) throws {
        try operation { lease in
            try take(proof, for: lease)
            try change(asking: Mediator(host: proof.conversation, lease: lease)) { $0.rotates = true }
        }
    }

    /// Replaces the policy. If that takes a way or an enrolment out of use, it rotates.
    ///
    /// To change only the keys that a file gives, pass `policy().updated(by: file)`.
    public func setPolicy(_ policy: Policy, proof: Proof) throws {
        _ = try changePolicy(PolicyChange(replacingWith: policy), proof: proof)
    }

    /// Applies a change to the policy as it is when the proof has been given. Returns a line for each key that changed.
    package func changePolicy(_ policyChange: PolicyChange, proof: Proof) throws -> [String] {
        try operation { lease in
            let header = try freshHeader()
            try header.checkPersonal(because: "has its authority's policy", .askAdministrator)
            let policy = try header.policy.changed(by: policyChange)
            let changed = try checkedForUse(applying(policy, to: header))
            if let weak = changed.enrollments.first(where: { changed.isTolerated($0) && !header.isTolerated($0) }) {
                throw MortiseError(
                    .refused,
                    "Under this policy the vault needs \"\(weak.kind)\", and \(weak.label.quoted) falls short of it.",
                    remedy: .enroll(weak.kind))
            }
            // It may be a plugin that is yet to be installed, but is more likely a slip.
            for kind in policy.namedKinds where registry[kind] == nil {
                proof.conversation.say("The policy names \"\(kind)\", and no such factor is installed.")
            }
            try take(proof, for: lease)
            let asking = Mediator(host: proof.conversation, lease: lease)
            var untied: [Enrollment] = []
            var changes: [String] = []
            let versions = formerVersionCount()
            try change(asking: asking) { draft in
                let next = try draft.header.policy.changed(by: policyChange)
                changes = next.changes(since: draft.header.policy)
                untied = try draft.replaceHeader(with: checkedForUse(applying(next, to: draft.header)))
            }
            tell(asking, ofUntied: untied)
            if let versions, let left = formerVersionCount(), left < versions {
                asking.say("\((versions - left).counting("former version")) expired under the new policy.")
            }
            return changes
        }
    }

    /// Visits every record in the clear. If some are damaged it visits the rest, and then throws.
    package func export(proof: Proof, _ visit: (PlainRecord) throws -> Void) throws {
        try operation { lease in
            try take(proof, for: lease)
            if let count = try? documentCount(), count > 0 {
                proof.conversation.say(
                    "An export leaves documents out, and the vault has \(count). "
                        + (offlineWindow == nil ? "A backup holds them." : "Save each with `mortise doc get`."))
            }
            let records = UnlockedVault(vault: self, lease: lease)
            if let damage = try records.forEachRecord(outcome: "left out of the export", visit) { throw damage }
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
        header.mainWay = try policy.mainWay { kind in
            try header.enrollments.first { $0.kind == kind }?.strength ?? registry.require(kind).strength
        }
        header.policy = policy
        header.invalidateExhausted()
        return header
    }

    func checkedForUse(_ header: Header) throws -> Header {
        let usable = header.usable.map(\.kind)
        for kind in header.mainWay.kinds + header.policy.fallbacks where !usable.contains(kind) {
            throw MortiseError(
                .refused, "Under this policy the vault needs \"\(kind)\", and has no enrolment of it that is allowed.",
                remedy: .enroll(kind))
        }
        return header
    }
}

extension Header {
    /// Throws unless the person may choose a new baseline secret by themselves.
    func checkNewBaseline() throws {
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
        let usable = usable.filter { $0.kind == enrollment.kind }.map(\.id)
        guard mainWay.holds(enrollment.kind), usable == [enrollment.id] else { return }
        let change: Remedy = membership == nil ? .changeBaseline : .resetCache
        throw MortiseError(
            .refused, "\(enrollment.label.quoted) cannot be removed: the main way, \"\(mainWay)\", needs it.",
            remedy: enrollment.kind == policy.baseline ? change : .advice("Enrol another first, or change the policy."))
    }
}
