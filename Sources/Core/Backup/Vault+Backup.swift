extension UnlockedVault {
    /// Writes a backup, piece by piece: the records and documents, the policy and the recovery wrapper, and nothing else.
    ///
    /// Only the present recovery key opens it. If some are damaged, it writes a whole backup of the rest,
    /// and returns an error that names them.
    public func backUp(to write: ([UInt8]) throws -> Void) throws -> MortiseError? {
        try backUpAndCount(to: write).damage
    }

    package func backUpAndCount(to write: ([UInt8]) throws -> Void) throws -> BackupSummary {
        var (writer, header) = try vault.withKeys(of: lease) { storage, keys in
            try storage.header.checkPersonal(
                because: "has no backup", .advice("Its authority holds the data, and `mortise sign-in` brings it back.")
            )
            return (try BackupFormat.Writer(header: storage.header, keys: keys), storage.header)
        }
        try write(writer.preamble + writer.seal(.policy(header.policy, header.protection)))
        let damage = try writer.writeContents(of: self, outcome: "left out of the backup", to: write)
        try write(writer.seal(.end))
        var summary = writer.summary
        summary.damage = damage
        return summary
    }
}

extension Vault {
    /// Makes a new vault from a backup, with a new baseline secret and the same recovery key, and leaves it unlocked.
    ///
    /// `read` returns up to the given number of bytes, and none at the end. `policy` replaces the backup's, for when
    /// its main way cannot be enrolled here. Unless the whole backup is sound, nothing is created.
    @discardableResult
    public func restore(
        policy: Policy? = nil, keyFrom keyHolder: any Conversation, asking conversation: any Conversation,
        reading read: (Int) throws -> [UInt8]
    ) throws -> UnlockedVault {
        try restore(
            policy: policy.map(PolicyChange.init(replacingWith:)), on: usualProtection, leavingHardware: true,
            keyFrom: keyHolder, asking: conversation,
            reading: read)
    }

    @discardableResult
    package func restore(
        policy: PolicyChange?, on protection: DeviceProtection, leavingHardware: Bool,
        keyFrom keyHolder: any Conversation,
        asking conversation: any Conversation,
        reading read: (Int) throws -> [UInt8]
    ) throws -> UnlockedVault {
        try provisioning { lease in
            try checkNoVault()
            return try withoutActuallyEscaping(read) { read in
                var reader = try BackupFormat.Reader(read: read)
                let (account, recovery) = try reader.rescue.open(
                    with: registry, asking: Mediator(host: keyHolder, lease: lease))
                let key = try reader.key(under: account)
                guard case .policy(let saved, let former) = try reader.next(with: key) else {
                    throw BackupFormat.damaged
                }
                try former.checkMove(to: protection, isAgreed: leavingHardware)
                let draft = try draft(under: saved.changed(by: policy), on: protection, keeping: [recovery])
                let restoration = Restoration(into: self, for: lease)
                return try create(draft, asking: Mediator(host: conversation, lease: lease)) {
                    try $0.enroll(mainWayOf: draft.header)
                } fill: {
                    try restoration.fill($0, from: &reader, with: key)
                }
            }
        }
    }
}

extension DeviceProtection {
    func checkMove(to new: DeviceProtection, isAgreed: Bool) throws {
        guard self == .software || new != .software || isAgreed else { throw MortiseError.leavingHardware }
    }
}
