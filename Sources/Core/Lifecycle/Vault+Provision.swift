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
            let draft = try draft(under: policy, on: protection, keeping: [])
            return try create(draft, asking: Mediator(host: conversation, lease: lease)) { enroller in
                try enroller.enroll(allOf: draft.header.mainWay.kinds)
                try enroller.enroll(policy.recovery)
            } fill: { _ in
            }
        }
    }

    /// Runs one of the operations that may give the vault a new binding.
    func provisioning<Result>(_ body: (Lease) throws -> Result) throws -> Result {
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
        return try operation(body)
    }

    func checkNoVault() throws {
        guard try withDisk(hasDatabase) else { return }
        throw MortiseError(.failed, "There is a vault already, and it was left as it is.", remedy: .destroyFirst)
    }

    /// Makes a vault with the enrolments that `enroll` adds to the draft's, and the records that `fill` adds.
    func create(_ draft: Draft, asking: Mediator, enroll: (Enroller) throws -> Void, fill: (Records) throws -> Void)
        throws -> UnlockedVault
    {
        var draft = draft
        let header = draft.header
        let enroller = Enroller(vault: self, header: header, asking: asking)
        try enroller.check(header.policy.recovery)
        let folder = try withDisk { disk in
            try disk.folder.create()
            return disk.folder
        }
        defer { try? folder.remove(database: folder.unfinishedDatabase) }

        try binding(header, isFirst: true) {
            try enroller.committing {
                try enroll(enroller)
                try draft.add(madeBy: enroller)
                asking.lease.hold(try VaultKeys(vaultID: header.generation.vaultID))
                try build(draft, in: folder, keys: asking.lease.keys(), fill: fill)
                try enroller.deliverHandOvers()
                try withDisk { disk in
                    try asking.lease.check()
                    guard try !hasDatabase(&disk) else { throw MortiseError.changedMeanwhile }
                    unload(&disk)
                    try disk.folder.install()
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
        let row = try HeaderRow(header, sealedUnder: HeaderKey(device.open(header.binding).headerKey))
        try Store.build(at: folder.unfinishedDatabase, row: row) { try fill(Records($0, keys: keys)) }
        try device.setAnchor(header.anchor, of: header.binding)
    }
}
