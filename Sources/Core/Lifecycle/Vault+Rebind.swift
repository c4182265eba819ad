extension Vault {
    /// Moves a vault from its former device key to the present one, with its records, baseline and strong factors.
    ///
    /// It rotates. Quick factors are dropped, and `conversation` is told which. If the proof is the recovery key,
    /// `conversation` is also asked for a new baseline secret.
    public func rebind(proof: Proof, asking conversation: any Conversation) throws {
        try rebind(to: usualProtection, proof: proof, asking: conversation)
    }

    package func rebind(to protection: DeviceProtection, proof: Proof, asking conversation: any Conversation) throws {
        try provisioning { lease in
            let header = try freshHeader()
            try header.checkPersonal(because: "gets another device key by being made anew", .resetCache)
            guard header.protection != protection else {
                throw MortiseError(
                    .failed, "The vault has such a device key already.",
                    remedy: .advice("There is nothing to do."))
            }
            try move(
                header, to: protection, policy: nil, proof: proof, asking: Mediator(host: conversation, lease: lease))
        }
    }

    func move(_ header: Header, to protection: DeviceProtection, policy: PolicyChange?, proof: Proof, asking: Mediator)
        throws
    {
        let newBinding = [UInt8].random(count: identifierBytes)
        func moved(_ header: Header) throws -> Header {
            var moved = header
            (moved.protection, moved.binding) = (protection, newBinding)
            for quick in header.enrollments where quick.isLive && header.isQuick(quick) {
                moved.invalidate(quick.id, because: "It was dropped when the vault moved to another device key.")
            }
            return try checkedForUse(applying(header.policy.changed(by: policy), to: moved))
        }

        var outcome: (old: Header, new: Header, damaged: Damage?)?
        try binding(moved(header), isFirst: false) {
            for quick in header.enrollments where quick.isLive && header.isQuick(quick) {
                asking.say("\(quick.label.quoted) is bound to the present device key, and will be dropped.")
            }
            var secret: Secret?
            try take(proof, for: asking.lease) { secret = $0 }
            let enroller = Enroller(vault: self, header: try moved(withStorage { $0.header }), asking: asking)
            try enroller.committing {
                try enroller.rewrapBaseline(secret: secret)
                try enroller.deliverHandOvers()
                let device = try device(keeping: protection)
                try device.setAnchor(.random(count: keyBytes), of: newBinding)
                outcome = try withKeys(of: asking.lease) { storage, keys in
                    let old = storage.header
                    var draft = try Draft(old, keys: keys)
                    draft.header = try moved(old)
                    try secret == nil ? draft.add(madeBy: enroller) : draft.add(restretchedBy: enroller)
                    draft.rotates = true
                    var rebound = try Storage(storage.store, rebinding: draft.header, device: device)
                    let damaged = try commit(draft, to: &rebound, for: asking.lease)
                    storage = rebound
                    return (old, rebound.header, damaged)
                }
            }
        }
        guard let (old, new, damaged) = outcome else { return }
        report(.rebound(protection))
        settle(from: old, to: new)
        tell(asking, ofRotationFinding: damaged)
    }
}
