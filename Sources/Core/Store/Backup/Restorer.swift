/// Reads a backup, into a new vault or only to check it.
package struct Restorer: VaultOperation {
    package let contents: VaultContents

    package init(contents: VaultContents) {
        self.contents = contents
    }

    package var engine: UnlockEngine { contents.engine }

    @discardableResult
    package func restore(
        policy: PolicyChange?, on protection: DeviceProtection, leavingHardware: Bool,
        keyFrom keyHolder: any Conversation, asking conversation: any Conversation,
        reading read: (Int) throws -> [UInt8]
    ) throws -> UnlockedVault {
        try provisioner.provisioning { lease in
            try provisioner.checkNoVault()
            return try withoutActuallyEscaping(read) { read in
                var (backup, recovery) = try openBackup(
                    read, asking: GuardedConversation(host: keyHolder, lease: lease))
                try backup.protection.checkMove(to: protection, isAgreed: leavingHardware)
                let draft = try provisioner.draft(
                    under: backup.policy.changed(by: policy), on: protection, keeping: [recovery])
                var damage: MortiseError?
                let unlocked = try provisioner.create(
                    draft, asking: GuardedConversation(host: conversation, lease: lease)
                ) {
                    try $0.enroll(mainWayOf: draft.header)
                } prepare: {
                    try contents.prepare($0, $1, $2) {
                        damage = try RestoreWriter.fill($0, of: contents, under: lease, from: &backup).damage
                    }
                }
                if let damage { conversation.say(damage.message) }
                return UnlockedVault(contents: contents, lease: unlocked)
            }
        }
    }

    package func verifyBackup(keyFrom keyHolder: any Conversation, reading read: (Int) throws -> [UInt8]) throws
        -> BackupSummary
    {
        try lockState.operation(outlivingWindow: true) { lease in
            try withoutActuallyEscaping(read) { read in
                var (backup, _) = try openBackup(read, asking: GuardedConversation(host: keyHolder, lease: lease))
                return try backup.read(into: nil, check: lease.check).summary
            }
        }
    }

    private func openBackup(_ read: @escaping (Int) throws -> [UInt8], asking: GuardedConversation) throws -> (
        BackupContents, recovery: NewEnrollment
    ) {
        let reader = try BackupFormat.Reader(read: read)
        let (account, recovery) = try reader.rescue.open(with: registry, asking: asking)
        return (try BackupContents(reader, account: account), recovery)
    }
}

extension DeviceProtection {
    func checkMove(to new: DeviceProtection, isAgreed: Bool) throws {
        guard self == .software || new != .software || isAgreed else { throw MortiseError.leavingHardware }
    }
}
