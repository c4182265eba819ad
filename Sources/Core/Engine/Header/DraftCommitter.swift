/// Commits changes of factors and policy, and rotates the keys with them where it must.
package struct DraftCommitter: VaultOperation {
    package let engine: UnlockEngine

    /// Changes factors or policy with the keys that the lease holds, and splits the account key anew.
    package func change(asking: GuardedConversation, _ edit: (inout HeaderDraft) throws -> Void) throws {
        let (old, new, rotation, untied) = try headers.withKeys(of: asking.lease) { loaded, keys in
            let old = loaded.header
            var draft = try HeaderDraft(old, keys: keys)
            try edit(&draft)
            let rotation = try commit(draft, to: &loaded, for: asking.lease)
            return (old, loaded.header, rotation, draft.untied)
        }
        headers.settle(from: old, to: new)
        tell(asking, of: rotation)
        guard !untied.isEmpty else { return }
        let labels = untied.map(\.label.quoted).joined(separator: ", ")
        let text = "The policy allows a way to log in that root has not seen, so these no longer log you in: \(labels)."
        asking.say(notice(text, .tieAgain))
    }

    /// Commits a draft. Returns the rotation's report, or nil if there was no rotation.
    func commit(_ draft: HeaderDraft, to loaded: inout LoadedHeader, for lease: Lease) throws -> RotationReport? {
        let old = try lease.keys()
        let keys = draft.rotates ? try VaultKeys(vaultID: old.generation.vaultID) : old
        let header = try draft.sealed(under: keys)
        let rotation = KeyRotation(old: old, new: keys, headerKey: loaded.headerKey, lease: lease)
        func rotatePayload() throws {
            if draft.rotates { try engine.payload?.rotate(rotation) }
            try lease.check()
        }
        // Damage to the payload must not keep anyone from removing a lost key, or from recovering.
        do { try loaded.commit(header, alongWith: rotatePayload) } catch let error as MortiseError {
            guard try headers.store.repair(after: error) else { throw error }
            report(.rebuilt)
            try loaded.commit(header, alongWith: rotatePayload)
        }
        let found = headers.store.didChange(loaded, rotated: draft.rotates)
        lease.hold(keys)
        lockState.follow(draft.header.policy, keys: keys)
        if draft.rotates {
            // Some of them rotate too. If there is no locked memory for the new ones, the session ends.
            let held = try? SessionKeys(headers.store.sessionSecrets(loaded, with: keys))
            if let held { _ = lockState.replaceSessionKeys(with: held) } else { lockState.lock() }
        }
        return draft.rotates ? found : nil
    }

    func tell(_ asking: GuardedConversation, of rotation: RotationReport?) {
        guard let rotation else { return }
        report(.rotated(damagedRecords: rotation.damagedCount))
        rotation.notices.forEach(asking.say)
    }
}
