import MortiseCore
import MortiseWire

// Keeping the list of folders in step with the vault's keys.
extension FolderKeeper {
    /// Lists each folder that the vault has a key for, seals each key to the present recovery key, and settles.
    ///
    /// That is how folders are found again after a restore, a move to the system agent, or a new sign-in.
    @discardableResult
    func follow(_ vault: UnlockedVault) -> [Outcome] {
        let keys = ((try? vault.storedKeys().sound) ?? []).compactMap { key in key.folder.map { (key, $0) } }
        guard !keys.isEmpty, let header = try? vault.contents.headers.header() else { return settle() }
        var seals: [[UInt8]: [UInt8]] = [:]
        for (key, folder) in keys { seals[folder.identifier] = try? seal(key.secret, of: folder, in: vault) }
        try? edit { records, access in
            for (key, folder) in keys where !records.contains(where: { $0.location.identifier == folder.identifier }) {
                // An account's other devices have folders of their own.
                guard records.count < Limits.folders, header.membership == nil || access.directory(of: folder) != nil
                else { continue }
                let stage: FolderRecord.Stage = key.entry.usedBy.isEmpty ? .decrypted : .inUse
                records.append(FolderRecord(location: folder, stage: stage, isHome: isHome(folder)))
            }
            for index in records.indices {
                guard let seal = seals[records[index].location.identifier] else { continue }
                records[index].seal = seal
                if records[index].stage == .abandoned { records[index].stage = .inUse }
            }
        }
        return settle()
    }

    func record(of folder: FolderLocation) -> FolderRecord? {
        known.first { $0.location.identifier == folder.identifier }
    }

    /// The folder's key, sealed to the present recovery key. A seal that is still good is kept, so that nothing is rewritten.
    func seal(_ key: Secret, of folder: FolderLocation, in vault: UnlockedVault) throws -> [UInt8] {
        let known = record(of: folder)?.seal ?? []
        let isCurrent = try (try? RecoverySeal(known))?.salt == vault.contents.headers.header().personalRecovery?.salt
        return isCurrent ? known : try vault.sealToRecoveryKey(key)?.encoded ?? []
    }

    /// Adds a folder to the list, or replaces what was known of it.
    func register(_ folder: FolderLocation, as stage: FolderRecord.Stage, seal: [UInt8]) throws {
        try edit { records, _ in
            let others = records.filter {
                ($0.location.identifier, $0.location.fileSystem) != (folder.identifier, folder.fileSystem)
            }
            // What is remembered of decrypted folders is the first to go.
            let kept = others.count < Limits.folders ? others : others.filter { $0.stage != .decrypted }
            guard kept.count < Limits.folders else { throw Self.full }
            records = kept + [FolderRecord(location: folder, stage: stage, isHome: isHome(folder), seal: seal)]
        }
    }

    /// Takes a folder off the list, and leaves it open or locked as it is.
    func unlist(_ folder: FolderLocation) {
        try? edit { records, _ in records.removeAll { $0.location.identifier == folder.identifier } }
    }

    /// Locks and forgets the folders with this key or, with nil, all of them. An open home still waits for the logout.
    func abandon(key name: Name? = nil) {
        guard !known.isEmpty else { return }
        try? edit { records, _ in
            for index in records.indices where name == nil || records[index].keyName == name {
                records[index].stage = .abandoned
            }
        }
        round()
        settleSoon()
    }

    /// What a key encrypts. The list knows better than the vault, which cannot be changed while it is locked or offline.
    func uses(of key: StoredKey) -> [String] {
        let own = known.filter { $0.keyName == key.name }
        return own.isEmpty ? key.entry.usedBy : own.filter { $0.stage != .decrypted }.map(\.location.path)
    }

    static let full = MortiseError(
        .refused, "A vault has up to \(Limits.folders) folders.",
        advice: "Decrypt one. For one that is gone, run `mortise key rm --force NAME`.")

    private func isHome(_ folder: FolderLocation) -> Bool {
        (try? account?.home()).flatMap(resolvedPath) == folder.path
    }
}
