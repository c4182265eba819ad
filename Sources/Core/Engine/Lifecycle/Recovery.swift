/// Opens a vault with its recovery key or a spare way, and gives it a new baseline secret on this device.
package struct Recovery: VaultOperation {
    /// What the person has asked for, besides the recovery itself.
    private struct Choices {
        let way: String?
        let policy: PolicyChange?
        let options: [String: String]
        let isDroppingFactors: Bool
    }

    package let engine: UnlockEngine

    /// A vault that needs a new device key gets one of the kind `protection`. With `insisting`, the vault moves to that
    /// kind even if its present device key works, or is only unavailable for now.
    package func recover(
        with way: String? = nil, policy: PolicyChange?, options: [String: String] = [:], droppingFactors: Bool = false,
        on protection: DeviceProtection, insisting: Bool,
        keyFrom keyHolder: any Conversation, asking conversation: any Conversation
    ) throws -> Lease {
        try provisioner.provisioning { lease in
            if try headers.authorityAddress() != nil {
                _ = try headers.fresh()
                throw MortiseError(.refused, "A managed vault is recovered by signing in.", remedy: .resetCache)
            }
            let asking = GuardedConversation(host: conversation, lease: lease)
            let keyHolder = ReplayingConversation(keyHolder)
            let choices = Choices(way: way, policy: policy, options: options, isDroppingFactors: droppingFactors)
            let found = Result(catching: headers.verified)
            let former = headers.latest.loaded?.header.protection ?? headers.latest.protection
            let leaves = insisting && former ?? protection != protection
            func startAnew(on protection: DeviceProtection) throws {
                try rescue(
                    choices, onto: protection, keyFrom: GuardedConversation(host: keyHolder, lease: lease),
                    asking: asking)
                if former ?? protection != protection { report(.rebound(protection)) }
            }
            do {
                let header = try found.get()
                let proof = Proof(with: try RecoveryWrapper(of: header, payload: []).recovery.id, asking: keyHolder)
                if droppingFactors || RescueOpener.isSpare(way) || leaves && !options.isEmpty {
                    try startAnew(on: leaves ? protection : header.protection)
                    headers.settle(from: header, to: try headers.header())
                } else if leaves {
                    try rebinder.move(header, to: protection, policy: policy, proof: proof, asking: asking)
                } else {
                    try renewBaseline(of: header, choices, proof: proof, asking: asking)
                }
            } catch let error as MortiseError
                where [.deviceKeyLost, .headerDamaged].contains(error.cause)
                || leaves && (try? found.get()) == nil && error.cause != .newerFormat
            {
                // Damage to the keyring shows only after the recovery key has been typed, so that answer is replayed.
                keyHolder.startReplay(to: .strong, asking: keyHolder.host)
                try startAnew(on: protection)
            } catch let error as MortiseError where error.code == .wrongSecret {
                // The usual advice is to try another way, and here there is none.
                throw error.with(remedy: error.remedy ?? .advice("Try again, with the newest recovery key."))
            }
            report(.recovered)
            return try unlocker.admit(lease, telling: conversation)
        }
    }

    private func renewBaseline(of header: Header, _ choices: Choices, proof: Proof, asking: GuardedConversation) throws
    {
        let options = choices.options
        func changed(_ header: Header) throws -> Header {
            try editor.applying(header.policy.changed(by: choices.policy), to: header)
        }
        _ = try changed(header).mainWayOptions(options)
        try editor.checkWays(of: changed(header), addedSince: header.policy)
        try unlocker.take(proof, for: asking.lease)
        if header.isOlderCopy {
            let kept = header.enrollments.filter { $0.isLive && header.policy.canBeInvalidated($0.kind) }
            RecoveredKeys.notices(ofKeeping: kept).map(notice).forEach(asking.say)
        }
        var next = try changed(headers.header())
        try next.overrideFixedOptions(with: options).forEach(asking.say)
        let enroller = Enroller(
            engine: engine, header: next, mainWayOptions: try next.mainWayOptions(options), asking: asking)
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

    /// Makes a new header, under a new device key, from what the recovery key or a spare way opens.
    private func rescue(
        _ choices: Choices, onto protection: DeviceProtection, keyFrom keyHolder: GuardedConversation,
        asking: GuardedConversation
    ) throws {
        let change = choices.policy
        let options = choices.options
        let stored = try headers.withState(headers.sealedHeader).rescue
        guard let rescue = try? RecoveryWrapper(stored) else {
            throw MortiseError(.damaged, "The vault's recovery wrapper is damaged.", remedy: .restoreBackup)
        }
        let opened = try RescueOpener(engine: engine, rescue: rescue, asking: keyHolder).open(with: choices.way)
        let recovered = try RecoveredKeys(rescue, account: opened.account, droppingFactors: choices.isDroppingFactors)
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
            under: policy, on: protection, generation: rescue.generation, keeping: [opened.recovery] + recovered.kept)
        if let keyring = recovered.keyring { draft.inherit(keyring) }
        draft.rotates = true
        try editor.checkWays(of: draft.header, addedSince: recovered.keyring?.policy ?? Policy())
        try draft.header.overrideFixedOptions(with: options).forEach(asking.say)
        let header = draft.header
        recovered.notices.map(notice).forEach(asking.say)

        let enroller = Enroller(
            engine: engine, header: header, mainWayOptions: try header.mainWayOptions(options), asking: asking)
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
    /// If a kind has enrolments but too few are present, they may be lost, so a new one is enrolled where possible. So it
    /// is if the person has given options for that kind.
    private func enrollMainWay(with enroller: Enroller, asking: GuardedConversation) throws {
        let header = enroller.header
        let usable = header.usable.filter { header.mainWay.holds($0.kind) && $0.kind != header.policy.baseline }
        let missing = header.mainWay.missing(from: usable.map(\.kind))
        let absent = header.mainWay.missing(from: usable.filter(unlocker.isPresent).map(\.kind))
        for kind in (absent + enroller.mainWayOptions.keys).distinct where !missing.contains(kind) {
            if absent.contains(kind) {
                let lack = header.mainWay.count(of: kind) > 1 ? "too few enrolled ones are" : "no enrolled one is"
                asking.say("The main way needs a \"\(kind)\", and \(lack) here. Enrolling a new one.")
            }
            // A plugin that needs options for an enrolment answers with `badInput`.
            do { try enroller.enrollNewOrMoved(kind) } catch let error as MortiseError
                where [.unavailable, .badInput].contains(error.code)
            {
                let text = "No new \"\(kind)\" was enrolled, so unlocking still needs the old one. \(error.message)"
                asking.say(notice(text, .absentInRecovery(nil)))
            }
        }
        try enroller.completeMainWay()
    }

    private func tell(_ asking: GuardedConversation, ofSparesMadeBy enroller: Enroller) {
        let header = enroller.header
        for new in enroller.made.map(\.enrollment)
        where header[id: new.id] == nil && header.usable.contains(where: { $0.kind == new.kind }) {
            asking.say(
                "Enrolled \(new.label.quoted) as \(new.id). If an older one is lost, remove it: it still opens the vault."
            )
        }
    }
}
