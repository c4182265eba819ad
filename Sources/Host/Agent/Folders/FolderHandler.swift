import MortiseCore
import MortiseWire

/// Serves one request about encrypted folders. The client does all that touches the files in them.
struct FolderHandler: Handler {
    let context: RequestContext

    private var folders: FolderKeeper { userState.folders }

    /// It is sent as data, since the paths may be longer than a frame.
    func list() throws {
        // A vault that is not open yet holds no keys, so it need not be opened.
        try output.write(folders.settle().filter(\.record.isListed).map(\.status).sorted { $0.path < $1.path }.encoded)
    }

    /// Makes a key, and holds it in the kernel for the client, which then encrypts the directory.
    ///
    /// With `dry-run` it only says whether it would.
    func create() throws -> FolderKey? {
        var folder = try location
        try checkHoldsNoVault(folder)
        let known = folders.settle().map(\.record)
        let unfinished = known.first {
            $0.stage == .unfinished && $0.location.fileSystem == folder.fileSystem
                && $0.location.pathInFileSystem == folder.pathInFileSystem
        }
        guard unfinished != nil || known.count(where: { $0.stage != .decrypted }) < Limits.folders else {
            throw FolderKeeper.full
        }
        _ = try vault.headers.fresh()
        guard !request.has(.dryRun) else { return nil }
        // That also starts the watch for the client's end.
        defer { folders.settleSoon() }
        return try vault.contents.withProof(proof) { vault in
            let earlier = try unfinished?.keyName.flatMap(vault.storedKeyIfPresent)
            let secret = earlier?.secret ?? .random(count: keyBytes)
            folder.identifier = try folders.open(folder, with: secret, hold: .by(connection.host()))
            do { return try keep(secret, of: folder, as: .unfinished, in: vault) } catch {
                folders.setHold(nil, on: folder)
                // A key that may yet show after a restart needs its record, which says that no folder was made.
                guard MortiseError(error).cause != .commitInDoubt else { throw error }
                folders.abandon(key: try FolderRecord.keyName(for: folder.identifier))
                throw error
            }
        }
    }

    /// Holds a folder open for the client, which moves files into or out of it.
    func hold() throws {
        let folder = try encryptedLocation
        defer { folders.settleSoon() }
        try vault.contents.withProof(proof) { vault in
            let key = try key(of: folder, in: vault)
            if try !isKnownElsewhere(folder) {
                let stage = folders.record(of: folder)?.stage
                try folders.register(
                    folder, as: stage == .decrypted ? .decrypted : .inUse,
                    seal: folders.seal(key.secret, of: folder, in: vault))
            }
            _ = try folders.open(folder, with: key.secret, hold: .by(connection.host()))
        }
    }

    /// Ends the client's hold. It says whether the folder is now encrypted (`confirmed`), or no longer is.
    func release() throws {
        let folder = try encryptedLocation
        defer { folders.settle() }
        // After a lock has ended the hold, the folder's state is found by looking.
        guard try folders.isHeld(folder, by: connection.host()) else { return }
        defer { folders.setHold(nil, on: folder) }
        guard request.has(.confirmed) || request.has(.decrypted), try !isKnownElsewhere(folder) else { return }
        let seal = folders.record(of: folder)?.seal ?? []
        try folders.register(folder, as: request.has(.decrypted) ? .decrypted : .inUse, seal: seal)
        changes.add("\(plain: request.has(.decrypted) ? "decrypted" : "encrypted") the folder \(name: folder.path)")
        // The key stays, since whatever was moved out of the folder with `mv` is still encrypted with it.
        if request.has(.decrypted) {
            let use = StoredKey.Dependent(title: "", location: StoredKey.Dependent(folder).location)
            try? vault.unlocked().setUse(ofKey: FolderRecord.keyName(for: folder.identifier), to: use)
        }
        // A new home gets its first backup before it locks.
        folders.setHold(.untilLock, on: folder)
        folders.noteChange()
        folders.backUpHome()
    }

    /// Opens a folder that was mounted or moved since the vault was unlocked, and notes where it is.
    func open() throws -> FolderKey {
        let folder = try encryptedLocation
        let vault = try vault.unlocked()
        let key = try key(of: folder, in: vault)
        try checkHoldsNoVault(folder)
        let seal = try folders.seal(key.secret, of: folder, in: vault)
        if try !isKnownElsewhere(folder) {
            try folders.register(folder, as: .inUse, seal: seal)
            // An offline managed vault cannot be changed, and needs only the agent's list.
            try? vault.setUse(ofKey: key.name, to: StoredKey.Dependent(folder))
        }
        // A round would pass over a failure to add the key.
        try folders.edit { _, access in _ = try access.add(key.secret, for: folder) }
        folders.settle()
        return FolderKey(identifier: folder.identifier, seal: seal)
    }

    /// Opens a folder with the recovery key, or with its own key from the authority. It needs no vault.
    func recover() throws -> FolderRecovery {
        let folder = try encryptedLocation
        let key =
            try request.bytes(.key) ?? unseal(request.bytes(.seal)?.withExposedBytes { Array($0) } ?? [], of: folder)
        let hold: FolderKeeper.HoldReason = connection.uid == 0 ? .ofRoot : .untilLock
        // An unknown folder is listed first, so that the next agent locks it if this one is killed. That fails if the
        // list lies inside it.
        let isUnknown = folders.record(of: folder) == nil
        if isUnknown {
            folders.setHold(hold, on: folder)
            if (try? folders.register(folder, as: .abandoned, seal: [])) == nil { folders.unlist(folder) }
        }
        do { _ = try folders.open(folder, with: key, hold: hold) } catch  where isUnknown {
            // Another tool may have it open, and a round would lock it.
            folders.unlist(folder)
            folders.setHold(nil, on: folder)
            throw error
        }
        guard try !holdsVault(folder) else {
            if isUnknown { folders.unlist(folder) }
            return .holdsVault
        }
        if let vault = try? vault.unlocked() {
            defer { folders.settle() }
            _ = try keep(key, of: folder, as: .inUse, in: vault)
            folders.setHold(nil, on: folder)
            return .takenIn
        }
        if folders.record(of: folder)?.isListed != true {
            try folders.register(folder, as: .abandoned, seal: [])
        }
        return .opened
    }

    /// The path of a user's home. Throws unless it can be moved into or out of encryption now.
    func findHome() throws -> HomeDirectory {
        guard let account = context.account, let home = try account.home() else { throw MortiseError.noVault }
        guard Vault.exists(at: userState.folder) else {
            throw MortiseError(
                .unenrolled, "\(account.name) has no vault.", advice: "Have them run `mortise init` first.")
        }
        guard !agent.sessions.hasAny(of: account) else {
            throw MortiseError(
                .refused, "\(account.name) is logged in.",
                advice: "Have them log out, and run this from another account. For your own home, run `mortise setup`.")
        }
        if !PAMStack().hasSessionLine {
            connection.notify("PAM has no line of Mortise's yet, so no login opens a home. Run `pam-auth-update`.")
        }
        return HomeDirectory(path: home, owner: Int(account.uid))
    }

    private var location: FolderLocation {
        get throws { try FolderLocation(encoded: request.bytes(.folder) ?? Secret(copying: [])) }
    }

    private var encryptedLocation: FolderLocation {
        get throws {
            guard try !location.identifier.isEmpty else { throw ByteReader.malformed }
            return try location
        }
    }

    /// Stores a folder's key. The list comes first, so that the folder is locked again whatever happens. The new seal
    /// comes last, since it replaces the one on the folder, which until then may be the only copy of the key.
    private func keep(
        _ secret: Secret, of folder: FolderLocation, as stage: FolderRecord.Stage, in vault: UnlockedVault
    )
        throws -> FolderKey
    {
        let name = try FolderRecord.keyName(for: folder.identifier)
        try folders.register(folder, as: stage, seal: folders.record(of: folder)?.seal ?? [])
        let key = StoredKey(named: name, secret: secret, lifetime: .session, use: StoredKey.Dependent(folder))
        if try vault.addIfAbsent(key).use != key.use { try vault.setUse(ofKey: name, to: key.use) }
        let seal = try folders.seal(secret, of: folder, in: vault)
        try folders.register(folder, as: stage, seal: seal)
        return FolderKey(identifier: folder.identifier, seal: seal)
    }

    private func key(of folder: FolderLocation, in vault: UnlockedVault) throws -> StoredKey {
        guard let key = try vault.storedKeyIfPresent(named: FolderRecord.keyName(for: folder.identifier)) else {
            throw MortiseError(
                .notFound, "This vault has no key for \(folder.path.quoted).",
                advice: "If another vault of yours made it, run `mortise folder recover` with that one's recovery key.")
        }
        return key
    }

    private func unseal(_ seal: [UInt8], of folder: FolderLocation) throws -> Secret {
        let known = folders.record(of: folder)?.seal ?? []
        guard let seal = (try? RecoverySeal(seal)) ?? (try? RecoverySeal(known)) else {
            let name = try FolderRecord.keyName(for: folder.identifier).keyName
            throw MortiseError(
                .unavailable, "\(folder.path.quoted) carries no copy of its key that a recovery key opens.",
                advice:
                    "Restore the vault, and run `mortise folder unlock`. For a managed vault, ask the administrator "
                    + "for the key \(name), and give it with --key-file.")
        }
        return try seal.open(
            with: userState.kinds.registry,
            asking: GuardedConversation(host: existing, lease: Lease(revocation: .locked)))
    }

    /// Whether the folder with this key is still in its place, so that `folder` is only something that was moved out of it.
    private func isKnownElsewhere(_ folder: FolderLocation) throws -> Bool {
        try folders.edit { records, access in
            records.contains { record in
                let known = record.location
                return record.stage == .inUse
                    && (known.identifier, known.fileSystem) == (folder.identifier, folder.fileSystem)
                    && known.pathInFileSystem != folder.pathInFileSystem && access.directory(of: known) != nil
            }
        }
    }

    private func holdsVault(_ folder: FolderLocation) throws -> Bool {
        let own = [settings.layout.state, userState.folder, userState.deviceFolder]
        return try FolderAccess(for: context.account).holds(anyOf: own, folder)
    }

    private func checkHoldsNoVault(_ folder: FolderLocation) throws {
        guard try holdsVault(folder) else { return }
        throw MortiseError(
            .refused, "\(folder.path.quoted) holds the vault or its device key, so nothing could open it again.",
            advice: "Name another directory. A home takes the system agent, and `mortise folder create --home USER`.")
    }
}
