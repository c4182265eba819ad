/// Opens a vault with its recovery key, and gives it a new baseline secret on this device.
package struct Recovery: VaultOperation {
    package let engine: UnlockEngine

    /// A vault that needs a new device key gets one of the kind `protection`. With `insisting`, the vault moves to that
    /// kind even if its present device key works, or is only unavailable for now.
    package func recover(
        policy: PolicyChange?, droppingFactors: Bool = false, on protection: DeviceProtection, insisting: Bool,
        keyFrom keyHolder: any Conversation, asking conversation: any Conversation
    ) throws -> Lease {
        try provisioner.provisioning { lease in
            if try headers.authorityAddress() != nil {
                _ = try headers.fresh()
                throw MortiseError(.refused, "A managed vault is recovered by signing in.", remedy: .resetCache)
            }
            let asking = GuardedConversation(host: conversation, lease: lease)
            let keyHolder = ReplayingConversation(keyHolder)
            let found = Result(catching: headers.verified)
            let former = headers.latest.loaded?.header.protection ?? headers.latest.protection
            let leaves = insisting && former ?? protection != protection
            func startAnew(on protection: DeviceProtection) throws {
                try rescue(
                    onto: protection, policy: policy, droppingFactors: droppingFactors,
                    keyFrom: GuardedConversation(host: keyHolder, lease: lease), asking: asking)
                if former ?? protection != protection { report(.rebound(protection)) }
            }
            do {
                let header = try found.get()
                let proof = Proof(with: try RecoveryWrapper(of: header, payload: []).recovery.id, asking: keyHolder)
                if droppingFactors {
                    try startAnew(on: leaves ? protection : header.protection)
                    headers.settle(from: header, to: try headers.header())
                } else if leaves {
                    try rebinder.move(header, to: protection, policy: policy, proof: proof, asking: asking)
                } else {
                    try renewBaseline(of: header, policy: policy, proof: proof, asking: asking)
                }
            } catch let error as MortiseError
                where [.deviceKeyLost, .headerDamaged].contains(error.cause)
                || leaves && (try? found.get()) == nil && error.cause != .newerFormat
            {
                // Damage to the keyring shows only after the recovery key has been typed, so that answer is replayed.
                keyHolder.isReplaying = true
                try startAnew(on: protection)
            } catch let error as MortiseError where error.code == .wrongSecret {
                // The usual advice is to try another way, and here there is none.
                throw error.with(remedy: error.remedy ?? .advice("Try again, with the newest recovery key."))
            }
            report(.recovered)
            return try unlocker.admit(lease, telling: conversation)
        }
    }

    private func renewBaseline(of header: Header, policy: PolicyChange?, proof: Proof, asking: GuardedConversation)
        throws
    {
        func changed(_ header: Header) throws -> Header {
            try editor.applying(header.policy.changed(by: policy), to: header)
        }
        _ = try changed(header)
        try unlocker.take(proof, for: asking.lease)
        if header.isOlderCopy {
            let kept = header.enrollments.filter { $0.isLive && header.policy.canBeInvalidated($0.kind) }
            RecoveredKeys.notices(ofKeeping: kept).map(notice).forEach(asking.say)
        }
        let enroller = Enroller(engine: engine, header: try changed(headers.header()), asking: asking)
        try enroller.committing {
            try enrollMainWay(with: enroller, asking: asking)
            try enroller.deliverHandOvers()
            try committer.change(asking: asking) { draft in
                try draft.replaceHeader(with: editor.applying(enroller.header.policy, to: draft.header))
                try draft.add(madeBy: enroller)
            }
        }
        tell(asking, ofSparesMadeBy: enroller)
    }

    /// Makes a new header, under a new device key, from what the recovery key opens.
    private func rescue(
        onto protection: DeviceProtection, policy change: PolicyChange?, droppingFactors: Bool,
        keyFrom keyHolder: GuardedConversation, asking: GuardedConversation
    ) throws {
        let stored = try headers.withState(headers.sealedHeader).rescue
        guard let rescue = try? RecoveryWrapper(stored) else {
            throw MortiseError(.damaged, "The vault's recovery wrapper is damaged.", remedy: .restoreBackup)
        }
        let (account, recovery) = try rescue.open(with: registry, asking: keyHolder)
        let recovered = try RecoveredKeys(rescue, account: account, droppingFactors: droppingFactors)
        // With no payload to save, recovering would only overwrite what is left of the named keys.
        guard recovered.keyring != nil || engine.payload != nil else {
            throw MortiseError(
                .damaged, "The vault's keyring is damaged, and its named keys with it.", remedy: .restoreBackup)
        }
        asking.lease.hold(recovered.keys)
        guard let policy = try recovered.keyring?.policy.changed(by: change) ?? change?.applied(Policy()) else {
            throw MortiseError(
                .damaged, "The vault's policy is damaged; its records may not be.", remedy: .recoverWithPolicy)
        }
        var draft = try provisioner.draft(
            under: policy, on: protection, generation: rescue.generation, keeping: [recovery] + recovered.kept)
        if let keyring = recovered.keyring { draft.inherit(keyring) }
        draft.rotates = true
        let header = draft.header
        recovered.notices.map(notice).forEach(asking.say)

        let enroller = Enroller(engine: engine, header: header, asking: asking)
        var rotation: RotationReport?
        let device = try devices.key(of: header)
        try bindings.bind(header, isFirst: false) {
            try enroller.committing {
                try enrollMainWay(with: enroller, asking: asking)
                try draft.add(madeBy: enroller)
                try enroller.deliverHandOvers()
                try device.setAnchor(.random(count: keyBytes), of: header.binding)
                rotation = try headers.withState { state in
                    // The old device key may have come back meanwhile, and the vault moved on under it.
                    guard try headers.sealedHeader(&state).rescue == stored else { throw MortiseError.changedMeanwhile }
                    var loaded = try LoadedHeader(headers.store, rebinding: header, device: device)
                    let rotation = try committer.commit(draft, to: &loaded, for: asking.lease)
                    try headers.adopt(loaded, into: &state, after: .provisioned)
                    return rotation
                }
            }
        }
        committer.tell(asking, of: rotation)
        tell(asking, ofSparesMadeBy: enroller)
    }

    /// Enrols a new baseline, and each other kind of the main way that has no enrolment.
    ///
    /// If a kind has enrolments but none is present, they may be lost, so a new one is enrolled where possible.
    private func enrollMainWay(with enroller: Enroller, asking: GuardedConversation) throws {
        let header = enroller.header
        let usable = Dictionary(grouping: header.usable, by: \.kind)
        let kept = header.mainWay.kinds.filter { $0 != header.policy.baseline && usable[$0] != nil }
        for kind in kept where usable[kind]?.contains(where: unlocker.isPresent) == false {
            asking.say("The main way needs a \"\(kind)\", and no enrolled one is here. Enrolling a new one.")
            // A plugin that needs options for an enrolment answers with `badInput`.
            do { try enroller.enroll(kind) } catch let error as MortiseError
                where [.unavailable, .badInput].contains(error.code)
            {
                asking.say("No new \"\(kind)\" was enrolled, so unlocking still needs the old one. \(error.message)")
            }
        }
        try enroller.enroll(mainWayOf: header, except: kept)
    }

    private func tell(_ asking: GuardedConversation, ofSparesMadeBy enroller: Enroller) {
        let header = enroller.header
        for new in enroller.made.map(\.enrollment)
        where new.kind != header.policy.baseline && header.usable.contains(where: { $0.kind == new.kind }) {
            asking.say(
                "Enrolled \(new.label.quoted) as \(new.id). If an older one is lost, remove it: it still opens the vault."
            )
        }
    }
}
