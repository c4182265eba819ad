extension Vault {
    /// Opens the vault with the recovery key, gives it a new baseline secret on this device, and leaves it unlocked.
    ///
    /// If the device key and the header work, every other enrolment is kept. If not, they are dropped, and
    /// `conversation` is told which. `policy` replaces the vault's, for when its main way can no longer be enrolled.
    @discardableResult
    public func recover(
        policy: Policy? = nil, keyFrom keyHolder: any Conversation, asking conversation: any Conversation
    ) throws -> UnlockedVault {
        try recover(policy: policy, on: usualProtection, insisting: false, keyFrom: keyHolder, asking: conversation)
    }

    /// A vault that needs a new device key gets one of the kind `protection`. With `insisting`, it also leaves a key
    /// of another kind that works, or that may yet come back.
    @discardableResult
    package func recover(
        policy: Policy?, on protection: DeviceProtection, insisting: Bool, keyFrom keyHolder: any Conversation,
        asking conversation: any Conversation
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
            do {
                let header = try found.get()
                let proof = Proof(with: try Rescue(of: header, payload: []).recovery.id, asking: keyHolder)
                if leaves {
                    try move(header, to: protection, policy: policy, proof: proof, asking: asking)
                } else {
                    try renewBaseline(of: header, policy: policy, proof: proof, asking: asking)
                }
            } catch let error as MortiseError where error.remedy == .recover || leaves && (try? found.get()) == nil {
                // A keyring shows its damage only once the key has been given, which is not asked for twice.
                keyHolder.startReplay()
                try rescue(
                    onto: protection, policy: policy, keyFrom: Mediator(host: keyHolder, lease: lease), asking: asking)
                if former ?? protection != protection { report(.rebound(protection)) }
            } catch let error as MortiseError where error.code == .wrongSecret && error.remedy == nil {
                // The usual advice is to try another way, and here there is none.
                throw MortiseError(
                    .wrongSecret, error.message, remedy: .advice("Try again, with the newest recovery key."))
            }
            report(.recovered)
            return try admit(lease)
        }
    }

    private func renewBaseline(of header: Header, policy: Policy?, proof: Proof, asking: Mediator) throws {
        let target = try applying(policy ?? header.policy, to: header)
        try take(proof, for: asking.lease)
        let current = try applying(target.policy, to: withStorage { $0.header })
        let enroller = Enroller(vault: self, header: current, asking: asking)
        try enroller.committing {
            for kind in current.mainWay.kinds where kind != current.policy.baseline {
                let kept = current.usable.filter { $0.kind == kind }
                guard !kept.contains(where: isPresent) else { continue }
                asking.say("The main way needs a \"\(kind)\", and no enrolled one is here. Enrolling a new one.")
                do { try enroller.enroll(kind) } catch let error as MortiseError
                    where error.code == .unavailable && !kept.isEmpty
                {
                    asking.say(
                        "No new \"\(kind)\" was enrolled, so unlocking still needs the old one. \(error.message)")
                }
            }
            try enroller.enroll(current.policy.baseline)
            try enroller.deliverHandOvers()
            var untied: [Enrollment] = []
            try change(asking: asking) { draft in
                untied = try draft.replaceHeader(with: applying(current.policy, to: draft.header))
                try draft.add(madeBy: enroller)
            }
            tell(asking, ofUntied: untied)
        }
        for new in enroller.made.map(\.enrollment) where new.kind != current.policy.baseline {
            asking.say(
                "Enrolled \(new.label.quoted) as \(new.id). If an older one is lost, remove it: it still opens the vault."
            )
        }
    }

    private func rescue(
        onto protection: DeviceProtection, policy: Policy?, keyFrom keyHolder: Mediator, asking: Mediator
    ) throws {
        let rescue = try withDisk { disk in
            let row = try (disk.storage?.store ?? openStore(&disk)).row()
            guard let rescue = try? Rescue(row.rescue) else {
                throw MortiseError(.damaged, "The vault's recovery wrapper is damaged.", remedy: .restoreBackup)
            }
            return rescue
        }
        let (keyring, recovery) = try open(rescue, asking: keyHolder)
        guard let policy = try keyring?.policy.replaced(by: policy) ?? policy else {
            throw MortiseError(
                .damaged, "The vault's policy is damaged; its records may not be.", remedy: .recoverWithPolicy)
        }
        var draft = try draft(under: policy, on: protection, generation: rescue.generation, keeping: [recovery])
        draft.rotates = true
        let header = draft.header
        let dropped = (keyring?.recipients ?? []).map(\.kind).filter(policy.canBeLost).map(\.description)
        if keyring == nil {
            asking.say("The list of factors is damaged. All but the recovery key are dropped.")
        } else if !dropped.isEmpty {
            asking.say(
                "These factors were bound to the old device key, and will be dropped: \(dropped.joined(separator: ", "))."
            )
        }

        let enroller = Enroller(vault: self, header: header, asking: asking)
        var damaged: Damage?
        let device = try device(of: header)
        try binding(header, isFirst: false) {
            try enroller.committing {
                try enroller.enroll(mainWayOf: header)
                try draft.add(madeBy: enroller)
                try enroller.deliverHandOvers()
                try device.setAnchor(.random(count: keyBytes), of: header.binding)
                damaged = try withDisk { disk in
                    let store = try disk.storage?.store ?? openStore(&disk)
                    // The old device key may have come back meanwhile, and the vault moved on under it.
                    guard try store.row().rescue == rescue.encoded else { throw MortiseError.changedMeanwhile }
                    var storage = try Storage(store, rebinding: header, device: device)
                    let damaged = try commit(draft, to: &storage, for: asking.lease)
                    try adopt(storage, into: &disk, after: .provisioned)
                    return damaged
                }
            }
        }
        tell(asking, ofRotationFinding: damaged)
    }

    /// Takes the recovery key and leaves the vault's keys with the lease. The keyring is nil if it is damaged.
    private func open(_ rescue: Rescue, asking: Mediator) throws -> (Keyring?, NewEnrollment) {
        let (account, recovery) = try rescue.open(with: registry, asking: asking)
        let opened = try? Keyring.open(rescue.payload, with: account, in: rescue.generation)
        // A record's head repeats its name, so the rotation that follows can do without the old index key.
        asking.lease.hold(try opened?.keys ?? VaultKeys(rescue.generation, account: account, index: IndexKey()))
        return (opened?.keyring, recovery)
    }
}
