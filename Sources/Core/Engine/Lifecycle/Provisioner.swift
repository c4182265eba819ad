/// Makes a new vault, so that a failure or a crash at any point leaves either all of it or nothing.
package struct Provisioner: VaultOperation {
    package let engine: UnlockEngine

    /// Writes the contents of a new vault, which is not yet in use, beside its header.
    package typealias Preparation = (_ header: SealedHeader, VaultKeys, HeaderKey) throws -> Void

    /// Creates a personal vault. Returns the unlocked vault's lease.
    package func provision(
        policy: Policy, options: [String: String], on protection: DeviceProtection,
        asking conversation: any Conversation,
        prepare: Preparation = { _, _, _ in }
    ) throws -> Lease {
        try provisioning { lease in
            try checkNoVault()
            guard policy.managed == nil else { throw MortiseError(.badInput, "That policy is a managed vault's.") }
            var draft = try draft(under: policy, on: protection, keeping: [])
            try editor.checkWays(of: draft.header, addedSince: Policy())
            if headers.store is PlainStore { draft.makeKeyRoot() }
            func enroll(with enroller: Enroller) throws {
                try enroller.enroll(allOf: enroller.header.mainWay.kinds)
                try enroller.enroll(policy.recovery)
            }
            let asking = GuardedConversation(host: conversation, lease: lease)
            return try create(draft, options: options, asking: asking, enroll: enroll, prepare: prepare)
        }
    }

    /// Runs one of the operations that may give the vault a new binding.
    package func provisioning<Result>(outlivingWindow: Bool = false, _ body: (Lease) throws -> Result) throws -> Result
    {
        // An operation that was just cancelled may still be running Argon2id, so this waits a few seconds for it.
        let result = try engine.provisioning.take(within: .seconds(5)) { _ in
            try lockState.operation(outlivingWindow: outlivingWindow, body)
        }
        guard let result else {
            throw MortiseError(
                .failed, "This vault is already being set up, recovered or moved.",
                remedy: .advice("Finish or cancel that first."))
        }
        return result
    }

    package func checkNoVault() throws {
        guard try headers.withState(headers.hasVault) else { return }
        throw MortiseError(.failed, "There is a vault already, and it was left as it is.", remedy: .destroyFirst)
    }

    /// Makes a vault with the enrolments that `enroll` adds to the draft's, and the contents that `prepare` writes.
    ///
    /// `finish` completes the header, once the device has its key.
    package func create(
        _ draft: HeaderDraft, replacing: Bool = false, options: [String: String] = [:], asking: GuardedConversation,
        enroll: (Enroller) throws -> Void,
        finish: (inout Header) throws -> Void = { _ in }, prepare: Preparation
    ) throws -> Lease {
        var draft = draft
        try draft.header.chooseMainWay(suiting: options, from: registry)
        let header = draft.header
        let enroller = Enroller(
            engine: engine, header: header, mainWayOptions: try header.mainWayOptions(options), asking: asking)
        for kind in header.policy.fallbacks { try enroller.check(kind) }
        try headers.withState { _ in
            try headers.journal.makeFolder()
            try headers.store.acquire()
        }
        defer { try? headers.withState { _ in try headers.store.discardPrepared() } }

        try bindings.bind(header, isFirst: !replacing) {
            try enroller.committing {
                try enroll(enroller)
                try draft.add(madeBy: enroller)
                try finish(&draft.header)
                asking.lease.hold(try VaultKeys(vaultID: header.generation.vaultID))
                let sealed = try seal(draft, under: asking.lease.keys(), prepare: prepare)
                try enroller.deliverHandOvers()
                try install(sealed, of: draft.header, replacing: replacing, for: asking.lease)
            }
        }
        report(.provisioned)
        return try unlocker.admit(asking.lease)
    }

    /// The draft of a header with a new binding, and no enrolments but these.
    package func draft(
        under policy: Policy, on protection: DeviceProtection, generation: Generation = Generation(),
        keeping kept: [NewEnrollment]
    ) throws -> HeaderDraft {
        var draft = HeaderDraft(
            new: Header(
                generation: generation, protection: protection, binding: .random(count: identifierBytes),
                policy: policy, mainWay: Way([])))
        for var new in kept {
            // Its state shows if a device has proved weaker than it was enrolled as.
            let factor = registry.factors.first { $0.kind == new.enrollment.kind } as? any MeasuringFactor
            if let factor { new.enrollment.measure(by: factor) }
            draft.add(new)
        }
        draft.header = try editor.applying(policy, to: draft.header)
        return draft
    }

    private func seal(_ draft: HeaderDraft, under keys: VaultKeys, prepare: Preparation) throws -> SealedHeader {
        let header = try draft.sealed(under: keys)
        let device = try devices.key(of: header)
        let headerKey = try HeaderKey(device.open(header.binding).headerKey)
        let sealed = try SealedHeader(header, sealedUnder: headerKey)
        try prepare(sealed, keys, headerKey)
        try device.setAnchor(header.anchor, of: header.binding)
        return sealed
    }

    private func install(_ sealed: SealedHeader, of header: Header, replacing: Bool, for lease: Lease) throws {
        try headers.withState { state in
            try lease.check()
            guard try headers.hasVault(&state) == replacing else { throw MortiseError.changedMeanwhile }
            let former = state.loaded?.header
            // Root may have removed the tie that is being carried over.
            if let tie = header.membership?.tie, tie != former?.membership?.tie { throw MortiseError.changedMeanwhile }
            if former != nil { try headers.store.prepareForReplacement() }
            headers.unload(&state)
            try headers.journal.setAddress(header.membership?.address)
            try headers.store.install(sealed, isReplacing: replacing)
            for old in former?.enrollments ?? [] where old.isLive && !header.uses(old.state, of: old.kind) {
                headers.callbacks.forget(old)
            }
        }
    }
}
