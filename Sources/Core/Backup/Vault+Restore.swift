extension Vault {
    /// Makes a new vault from a backup, with a new baseline secret and the same recovery key, and leaves it unlocked.
    ///
    /// `read` returns up to the given number of bytes, and none at the end. `policy` replaces the backup's, for when
    /// its main way cannot be enrolled here. If the file is damaged, nothing is created. If it holds something that was
    /// damaged before it was written, the rest is restored, and `conversation` is told.
    @discardableResult
    public func restore(
        policy: Policy? = nil, keyFrom keyHolder: any Conversation, asking conversation: any Conversation,
        reading read: (Int) throws -> [UInt8]
    ) throws -> UnlockedVault {
        try restore(
            policy: policy.map(PolicyChange.init(replacingWith:)), on: usualProtection, leavingHardware: true,
            keyFrom: keyHolder, asking: conversation, reading: read)
    }

    @discardableResult
    package func restore(
        policy: PolicyChange?, on protection: DeviceProtection, leavingHardware: Bool,
        keyFrom keyHolder: any Conversation, asking conversation: any Conversation,
        reading read: (Int) throws -> [UInt8]
    ) throws -> UnlockedVault {
        try provisioning { lease in
            try checkNoVault()
            return try withoutActuallyEscaping(read) { read in
                var (contents, recovery) = try openBackup(read, asking: Mediator(host: keyHolder, lease: lease))
                try contents.protection.checkMove(to: protection, isAgreed: leavingHardware)
                let draft = try draft(under: contents.policy.changed(by: policy), on: protection, keeping: [recovery])
                var damage: MortiseError?
                let unlocked = try create(draft, asking: Mediator(host: conversation, lease: lease)) {
                    try $0.enroll(mainWayOf: draft.header)
                } fill: {
                    damage = try Restoration.fill($0, of: self, under: lease, from: &contents).damage
                }
                if let damage { conversation.say(damage.message) }
                return unlocked
            }
        }
    }

    /// Asks for the recovery key, and reads a backup through as a restore would. It changes nothing, and needs no vault.
    ///
    /// Throws `damaged` if the file is. The summary's damage is what was damaged before the backup was written.
    public func verifyBackup(keyFrom keyHolder: any Conversation, reading read: (Int) throws -> [UInt8]) throws
        -> BackupSummary
    {
        try operation(outlivingWindow: true) { lease in
            try withoutActuallyEscaping(read) { read in
                var (contents, _) = try openBackup(read, asking: Mediator(host: keyHolder, lease: lease))
                return try contents.read(into: Discarding(), check: lease.check).summary
            }
        }
    }

    private func openBackup(_ read: @escaping (Int) throws -> [UInt8], asking: Mediator) throws -> (
        BackupContents, recovery: NewEnrollment
    ) {
        let reader = try BackupFormat.Reader(read: read)
        let (account, recovery) = try reader.rescue.open(with: registry, asking: asking)
        return (try BackupContents(reader, account: account), recovery)
    }
}

private struct Discarding: BackupSink {
    func add(_: PlainRecord, _: Retirement?) {}

    func beginDocument(_: Name) {}

    func append(_: Secret) {}

    func endDocument(_: Retirement?, isWhole: Bool) {}
}

extension DeviceProtection {
    func checkMove(to new: DeviceProtection, isAgreed: Bool) throws {
        guard self == .software || new != .software || isAgreed else { throw MortiseError.leavingHardware }
    }
}
