extension Vault {
    /// Creates a personal vault, and leaves it unlocked.
    ///
    /// It enrols every kind of the policy's main way and then the recovery key, which it hands over before it
    /// commits. If any of that fails, it creates nothing. Throws `failed` if there is a vault already.
    @discardableResult
    public func provision(policy: Policy = Policy(), asking conversation: any Conversation) throws -> UnlockedVault {
        try provision(policy: policy, on: usualProtection, asking: conversation)
    }

    @discardableResult
    package func provision(policy: Policy, on protection: DeviceProtection, asking conversation: any Conversation)
        throws -> UnlockedVault
    {
        try provisioning { lease in
            try checkNoVault()
            guard policy.managed == nil else { throw MortiseError(.badInput, "That policy is a managed vault's.") }
            let draft = try draft(under: policy, on: protection, keeping: [])
            return try create(draft, asking: Mediator(host: conversation, lease: lease)) { enroller in
                try enroller.enroll(allOf: draft.header.mainWay.kinds)
                try enroller.enroll(policy.recovery)
            } fill: { _ in
            }
        }
    }

    /// Runs one of the operations that may give the vault a new binding.
    func provisioning<Result>(outlivingWindow: Bool = false, _ body: (Lease) throws -> Result) throws -> Result {
        // One that was just cancelled may have a derivation to finish first, and is given the time for that.
        let deadline = Machine.uptime + .seconds(5)
        while disk.withLock({ exchange(&$0.isProvisioning, with: true) }) {
            guard Machine.uptime < deadline else {
                throw MortiseError(
                    .failed, "This vault is already being set up, recovered or moved.",
                    remedy: .advice("Finish or cancel that first."))
            }
            Machine.pause(milliseconds: 10)
        }
        defer { disk.withLock { $0.isProvisioning = false } }
        return try operation(outlivingWindow: outlivingWindow, body)
    }

    func checkNoVault() throws {
        guard try withDisk(hasDatabase) else { return }
        throw MortiseError(.failed, "There is a vault already, and it was left as it is.", remedy: .destroyFirst)
    }

    /// Makes a vault with the enrolments that `enroll` adds to the draft's, and the records that `fill` adds.
    ///
    /// `finish` completes the header, once the device has its key.
    func create(
        _ draft: Draft, replacing: Bool = false, asking: Mediator, enroll: (Enroller) throws -> Void,
        finish: (inout Header) throws -> Void = { _ in }, fill: (Records) throws -> Void
    ) throws -> UnlockedVault {
        var draft = draft
        let header = draft.header
        let enroller = Enroller(vault: self, header: header, asking: asking)
        for kind in header.policy.fallbacks { try enroller.check(kind) }
        let folder = try withDisk { disk in
            try disk.folder.create()
            return disk.folder
        }
        defer { try? VaultFolder.remove(database: folder.unfinishedDatabase) }

        try binding(header, isFirst: !replacing) {
            try enroller.committing {
                try enroll(enroller)
                try draft.add(madeBy: enroller)
                try finish(&draft.header)
                asking.lease.hold(try VaultKeys(vaultID: header.generation.vaultID))
                try build(draft, in: folder, keys: asking.lease.keys(), fill: fill)
                try enroller.deliverHandOvers()
                try withDisk { disk in
                    try asking.lease.check()
                    guard try hasDatabase(&disk) == replacing else { throw MortiseError.changedMeanwhile }
                    let former = disk.storage?.header
                    // Root may have taken back the tie that is being carried over.
                    if let tie = draft.header.membership?.tie, tie != former?.membership?.tie {
                        throw MortiseError.changedMeanwhile
                    }
                    try disk.storage?.store.prepareForReplacement()
                    unload(&disk)
                    try disk.folder.setAddress(draft.header.membership?.address)
                    try disk.folder.install()
                    guard replacing else { return }
                    try? disk.folder.removeContents()
                    for old in former?.enrollments ?? [] where old.isLive && !draft.header.uses(old.state, of: old.kind)
                    {
                        registry[old.kind]?.forget(state: old.state)
                    }
                }
            }
        }
        report(.provisioned)
        return try admit(asking.lease)
    }

    /// The draft of a header with a new binding, and no enrolments but these.
    func draft(
        under policy: Policy, on protection: DeviceProtection, generation: Generation = Generation(),
        keeping kept: [NewEnrollment]
    ) throws -> Draft {
        var draft = Draft(
            new: Header(
                generation: generation, protection: protection, binding: .random(count: identifierBytes),
                policy: policy, mainWay: Way([])))
        for enrollment in kept { draft.add(enrollment) }
        draft.header = try applying(policy, to: draft.header)
        return draft
    }

    private func build(_ draft: Draft, in folder: VaultFolder, keys: VaultKeys, fill: (Records) throws -> Void) throws {
        let header = try draft.sealed(under: keys)
        let device = try device(of: header)
        let headerKey = try HeaderKey(device.open(header.binding).headerKey)
        try Store.build(at: folder.unfinishedDatabase, row: HeaderRow(header, sealedUnder: headerKey)) { table in
            let records = Records(table, keys: keys)
            try records.renewSideKeys(for: keys, headerKey: headerKey)
            try fill(records)
        }
        try device.setAnchor(header.anchor, of: header.binding)
    }
}
