/// Moves a vault to another device key.
package struct Rebinder: VaultOperation {
    package let engine: UnlockEngine

    package func rebind(to protection: DeviceProtection, proof: Proof, asking conversation: any Conversation) throws {
        try provisioner.provisioning { lease in
            let header = try headers.fresh()
            try header.checkPersonal(because: "gets another device key by being made anew", .resetCache)
            guard header.protection != protection else {
                throw MortiseError(
                    .failed, "The vault has such a device key already.",
                    remedy: .advice("There is nothing to do."))
            }
            try move(
                header, to: protection, policy: nil, proof: proof,
                asking: GuardedConversation(host: conversation, lease: lease))
        }
    }

    package func move(
        _ header: Header, to protection: DeviceProtection, policy: PolicyChange?, proof: Proof,
        asking: GuardedConversation
    )
        throws
    {
        let newBinding = [UInt8].random(count: identifierBytes)
        func moved(_ header: Header) throws -> Header {
            var moved = header
            moved.protection = protection
            moved.binding = newBinding
            for quick in header.enrollments where quick.isLive && header.isQuick(quick) {
                moved.invalidate(quick.id, because: "It was dropped when the vault moved to another device key.")
            }
            return try editor.checkedForUse(editor.applying(header.policy.changed(by: policy), to: moved))
        }

        try editor.checkWays(of: moved(header), addedSince: header.policy)
        var outcome: (old: Header, new: Header, rotation: RotationReport?)?
        try bindings.bind(moved(header), isFirst: false) {
            for quick in header.enrollments where quick.isLive && header.isQuick(quick) {
                asking.say("\(quick.label.quoted) is bound to the present device key, and will be dropped.")
            }
            var secret: Secret?
            try unlocker.take(proof, for: asking.lease) { secret = $0 }
            let enroller = Enroller(engine: engine, header: try moved(headers.header()), asking: asking)
            try enroller.committing {
                try enroller.rewrapBaseline(secret: secret)
                try enroller.deliverHandOvers()
                let device = try devices.key(with: protection)
                try device.setAnchor(.random(count: keyBytes), of: newBinding)
                outcome = try headers.withKeys(of: asking.lease) { loaded, keys in
                    let old = loaded.header
                    var draft = try HeaderDraft(old, keys: keys)
                    draft.header = try moved(old)
                    try secret == nil ? draft.add(madeBy: enroller) : draft.add(rewrappedBy: enroller)
                    draft.rotates = true
                    var rebound = try LoadedHeader(headers.store, rebinding: draft.header, device: device)
                    let rotation = try committer.commit(draft, to: &rebound, for: asking.lease)
                    loaded = rebound
                    return (old, rebound.header, rotation)
                }
            }
        }
        guard let (old, new, rotation) = outcome else { return }
        report(.rebound(protection))
        headers.settle(from: old, to: new)
        committer.tell(asking, of: rotation)
    }
}
