extension Vault {
    /// Opens the vault with the recovery key, gives it a new baseline secret on this device, and leaves it unlocked.
    ///
    /// If the device key and the header work, every other enrolment is kept. If not, strong factors are kept without
    /// being at hand, quick factors are dropped, and `conversation` is told which.
    /// `policy` replaces the vault's, for when its main way can no longer be enrolled.
    @discardableResult
    public func recover(
        policy: Policy? = nil, keyFrom keyHolder: any Conversation, asking conversation: any Conversation
    ) throws -> UnlockedVault {
        try recover(policy: policy, droppingFactors: false, keyFrom: keyHolder, asking: conversation)
    }

    /// The same. With `droppingFactors` only the recovery key is kept, as suits an old copy whose factors may be lost.
    @discardableResult
    public func recover(
        policy: Policy? = nil, droppingFactors: Bool, keyFrom keyHolder: any Conversation,
        asking conversation: any Conversation
    ) throws -> UnlockedVault {
        try recover(
            policy: policy.map(PolicyChange.init(replacingWith:)), droppingFactors: droppingFactors,
            on: usualProtection, insisting: false, keyFrom: keyHolder, asking: conversation)
    }

    /// A vault that needs a new device key gets one of the kind `protection`. With `insisting`, it also leaves a key
    /// of another kind that works, or that may yet come back.
    @discardableResult
    package func recover(
        policy: PolicyChange?, droppingFactors: Bool = false, on protection: DeviceProtection, insisting: Bool,
        keyFrom keyHolder: any Conversation, asking conversation: any Conversation
    ) throws -> UnlockedVault {
        try provisioning { lease in
            if try authorityAddress() != nil {
                _ = try freshHeader()
                throw MortiseError(.refused, "A managed vault is recovered by signing in.", remedy: .resetCache)
            }
            let asking = Mediator(host: conversation, lease: lease)
            let keyHolder = Recorder(keyHolder)
            let found = Result(catching: verifiedHeader)
            let former = disk.withLock { $0.storage?.header.protection ?? $0.protection }
            let leaves = insisting && former ?? protection != protection
            func startAnew(on protection: DeviceProtection) throws {
                try rescue(
                    onto: protection, policy: policy, droppingFactors: droppingFactors,
                    keyFrom: Mediator(host: keyHolder, lease: lease), asking: asking)
                if former ?? protection != protection { report(.rebound(protection)) }
            }
            do {
                let header = try found.get()
                let proof = Proof(with: try Rescue(of: header, payload: []).recovery.id, asking: keyHolder)
                if droppingFactors {
                    try startAnew(on: leaves ? protection : header.protection)
                    settle(from: header, to: try withStorage { $0.header })
                } else if leaves {
                    try move(header, to: protection, policy: policy, proof: proof, asking: asking)
                } else {
                    try renewBaseline(of: header, policy: policy, proof: proof, asking: asking)
                }
            } catch let error as MortiseError
                where error.remedy == .recover || leaves && (try? found.get()) == nil && error.remedy != .upgrade
            {
                // A keyring shows its damage only once the key has been given, which is not asked for twice.
                keyHolder.startReplay()
                try startAnew(on: protection)
            } catch let error as MortiseError where error.code == .wrongSecret && error.remedy == nil {
                // The usual advice is to try another way, and here there is none.
                throw MortiseError(
                    .wrongSecret, error.message, remedy: .advice("Try again, with the newest recovery key."))
            }
            report(.recovered)
            return try admit(lease, telling: conversation)
        }
    }

    private func renewBaseline(of header: Header, policy: PolicyChange?, proof: Proof, asking: Mediator) throws {
        func changed(_ header: Header) throws -> Header { try applying(header.policy.changed(by: policy), to: header) }
        _ = try changed(header)
        try take(proof, for: asking.lease)
        if header.isOlderCopy {
            let kept = header.enrollments.filter { $0.isLive && header.policy.canBeLost($0.kind) }
            Salvage.notices(ofKeeping: kept).forEach(asking.say)
        }
        let enroller = Enroller(vault: self, header: try changed(withStorage { $0.header }), asking: asking)
        try enroller.committing {
            try enrollMainWay(with: enroller, asking: asking)
            try enroller.deliverHandOvers()
            var untied: [Enrollment] = []
            try change(asking: asking) { draft in
                untied = try draft.replaceHeader(with: applying(enroller.header.policy, to: draft.header))
                try draft.add(madeBy: enroller)
            }
            tell(asking, ofUntied: untied)
        }
        tell(asking, ofSparesMadeBy: enroller)
    }

    /// Makes a new header, under a new device key, from what the recovery key opens.
    private func rescue(
        onto protection: DeviceProtection, policy change: PolicyChange?, droppingFactors: Bool,
        keyFrom keyHolder: Mediator, asking: Mediator
    ) throws {
        let stored = try withDisk { disk in try (disk.storage?.store ?? openStore(&disk)).row().rescue }
        guard let rescue = try? Rescue(stored) else {
            throw MortiseError(.damaged, "The vault's recovery wrapper is damaged.", remedy: .restoreBackup)
        }
        let (account, recovery) = try rescue.open(with: registry, asking: keyHolder)
        let salvage = try Salvage(rescue, account: account, droppingFactors: droppingFactors)
        asking.lease.hold(salvage.keys)
        guard let policy = try salvage.keyring?.policy.changed(by: change) ?? change?.applied(Policy()) else {
            throw MortiseError(
                .damaged, "The vault's policy is damaged; its records may not be.", remedy: .recoverWithPolicy)
        }
        var draft = try draft(
            under: policy, on: protection, generation: rescue.generation, keeping: [recovery] + salvage.kept)
        if let keyring = salvage.keyring { draft.inherit(keyring) }
        draft.rotates = true
        let header = draft.header
        salvage.notices.forEach(asking.say)

        let enroller = Enroller(vault: self, header: header, asking: asking)
        var damaged: Damage?
        let device = try device(of: header)
        try binding(header, isFirst: false) {
            try enroller.committing {
                try enrollMainWay(with: enroller, asking: asking)
                try draft.add(madeBy: enroller)
                try enroller.deliverHandOvers()
                try device.setAnchor(.random(count: keyBytes), of: header.binding)
                damaged = try withDisk { disk in
                    let store = try disk.storage?.store ?? openStore(&disk)
                    // The old device key may have come back meanwhile, and the vault moved on under it.
                    guard try store.row().rescue == stored else { throw MortiseError.changedMeanwhile }
                    var storage = try Storage(store, rebinding: header, device: device)
                    let damaged = try commit(draft, to: &storage, for: asking.lease)
                    try adopt(storage, into: &disk, after: .provisioned)
                    return damaged
                }
            }
        }
        tell(asking, ofRotationFinding: damaged)
        tell(asking, ofSparesMadeBy: enroller)
    }

    /// Enrols a new baseline, and each other kind of the main way that has no enrolment.
    ///
    /// Where a kind has some but none is here, they may be lost, so a new one is enrolled if that can be done.
    private func enrollMainWay(with enroller: Enroller, asking: Mediator) throws {
        let header = enroller.header
        let usable = Dictionary(grouping: header.usable, by: \.kind)
        let kept = header.mainWay.kinds.filter { $0 != header.policy.baseline && usable[$0] != nil }
        for kind in kept where usable[kind]?.contains(where: isPresent) == false {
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

    private func tell(_ asking: Mediator, ofSparesMadeBy enroller: Enroller) {
        let header = enroller.header
        for new in enroller.made.map(\.enrollment)
        where new.kind != header.policy.baseline && header.usable.contains(where: { $0.kind == new.kind }) {
            asking.say(
                "Enrolled \(new.label.quoted) as \(new.id). If an older one is lost, remove it: it still opens the vault."
            )
        }
    }
}
