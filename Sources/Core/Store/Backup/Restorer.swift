/// Reads a backup, into a new vault or only to check it.
package struct Restorer: VaultOperation {
    package let contents: VaultContents

    package init(contents: VaultContents) {
        self.contents = contents
    }

    package var engine: UnlockEngine { contents.engine }

    @discardableResult
    package func restore(
        with way: String? = nil, policy: PolicyChange?, options: [String: String] = [:],
        on protection: DeviceProtection, leavingHardware: Bool,
        keyFrom keyHolder: any Conversation, asking conversation: any Conversation,
        reading read: (Int) throws -> [UInt8]
    ) throws -> UnlockedVault {
        try provisioner.provisioning { lease in
            try provisioner.checkNoVault()
            return try withoutActuallyEscaping(read) { read in
                var (backup, opened) = try openBackup(
                    read, with: way, asking: GuardedConversation(host: keyHolder, lease: lease))
                try backup.protection.checkMove(to: protection, isAgreed: leavingHardware)
                // Only the spares that are at hand are kept. An old backup may list one that has since been lost.
                var draft = try provisioner.draft(
                    under: backup.policy.changed(by: policy), on: protection, keeping: [opened.recovery] + opened.spares
                )
                try editor.checkWays(of: draft.header, addedSince: backup.policy)
                try draft.header.overrideFixedOptions(with: options).forEach(conversation.say)
                var damage: MortiseError?
                let unlocked = try provisioner.create(
                    draft, options: options, asking: GuardedConversation(host: conversation, lease: lease)
                ) {
                    try $0.completeMainWay()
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

    package func verifyBackup(
        with way: String?, keyFrom keyHolder: any Conversation, reading read: (Int) throws -> [UInt8]
    ) throws
        -> BackupSummary
    {
        try lockState.operation(outlivingWindow: true) { lease in
            try withoutActuallyEscaping(read) { read in
                var (backup, _) = try openBackup(
                    read, with: way, asking: GuardedConversation(host: keyHolder, lease: lease))
                return try backup.read(into: nil, check: lease.check).summary
            }
        }
    }

    private func openBackup(_ read: @escaping (Int) throws -> [UInt8], with way: String?, asking: GuardedConversation)
        throws -> (BackupContents, RescueOpener.OpenedRescue)
    {
        let reader = try BackupFormat.Reader(read: read)
        let opened = try RescueOpener(engine: engine, rescue: reader.rescue, asking: asking).open(with: way)
        return (try BackupContents(reader, account: opened.account), opened)
    }
}

extension DeviceProtection {
    func checkMove(to new: DeviceProtection, isAgreed: Bool) throws {
        guard self == .software || new != .software || isAgreed else { throw MortiseError.leavingHardware }
    }
}
