import MortiseCore
import MortiseWire

/// Serves one request about named keys.
struct KeyHandler: Handler {
    let context: RequestContext

    func create() throws {
        let name = try request.required(.name)
        try checkMayCreate(name)
        try vault.unlocked().createKey(named: name, lifetime: lifetime ?? .unlocked)
        changes.add("made the key \(name: name)")
    }

    /// While the vault is locked, a key's lifetime is known only after a way has been given. That way then unlocks the
    /// vault, unless the key turns out to be `fresh`.
    func get() throws -> SecretReply {
        let vault = try vault
        let name = try name
        let isFresh = request.has(.fresh)
        if !isFresh, let held = vault.contents.sessionKey(named: name) {
            if isNewRelease(of: name) { changes.add("got the key \(token: held.logToken)") }
            return SecretReply(held.secret)
        }
        var isLocked = false
        do {
            let unlocked = try vault.unlocked()
            // A key that is missing is refused before anyone is asked for anything.
            let key = try isFresh && lifetime != nil ? nil : find(name, in: unlocked)
            if let key, !isFresh, key.lifetime != .fresh {
                return release(key, from: unlocked, isLogged: isNewRelease(of: name))
            }
            guard !request.has(.noPrompt) else { throw MortiseError(needingWayFor: name) }
        } catch let error as MortiseError where error.cause == .locked && request.has(.unlock) { isLocked = true }
        let released = try prompting(isToUnlock: isLocked && !isFresh) { try KeyHandler(context: $0).getForWay() }
        return try released ?? get()
    }

    private func getForWay() throws -> SecretReply {
        let vault = try vault
        let name = try name
        let person = KeyConversation(existing, keyName: name.keyName, program: changes.callingProgram)
        return try vault.unlocker.withKeys(by: request.text(.way), asking: person) { lease, hadPerson in
            guard hadPerson || !request.has(.fresh) else { throw MortiseError.needsPerson }
            let opened = UnlockedVault(contents: vault.contents, lease: lease)
            let key = try find(name, in: opened)
            guard hadPerson || key.lifetime != .fresh else { throw MortiseError.needsPerson }
            if !request.has(.fresh), key.lifetime != .fresh, !request.has(.verifyOnly) {
                try vault.unlocker.admit(lease, telling: existing)
            }
            return release(key, from: opened, isLogged: true)
        }
    }

    /// The keys are sent as data, since they may be more than a frame holds.
    func list() throws {
        let vault = try vault.unlocked()
        guard !request.has(.deleted) else {
            for name in try vault.deletedKeyNames() { try output.write(name + "\n") }
            return
        }
        let (keys, damage) = try vault.storedKeys()
        let entries = keys.map {
            NamedKey(name: $0.name.keyName, lifetime: $0.lifetime, usedBy: userState.folders.uses(of: $0))
        }
        try output.write(entries.encoded)
        if let damage { throw damage }
    }

    func remove() throws {
        let name = try name
        try changing(name) { vault in
            try vault.removeKey(name)
            userState.folders.abandon(key: name)
            changes.add("removed the key \(name: name.keyName)", in: vault)
        }
    }

    func undo() throws {
        let name = try name
        try changing(name) { vault in
            let wasTaken = (try? vault.storedKeyIfPresent(named: name)) != nil
            try vault.undoKey(name, previous: request.number(.previous) ?? 1)
            if wasTaken { connection.notify("The key that had this name is kept. Another undo swaps the two back.") }
            userState.folders.follow(vault)
            changes.add("brought back the key \(name: name.keyName)", in: vault)
        }
    }

    /// Returns the key for a disk's new keyslot. An interrupted enrolment gets the same key again.
    func enrollDisk() throws -> DiskKey {
        let use = StoredKey.Dependent(
            title: String(try request.required(.label).unicodeScalars.prefix(Limits.nameBytes)))
        let new = StoredKey(named: try diskKeyName, lifetime: .unlocked, use: use)
        return try vault.contents.withProof(proof) { diskKey(try $0.addIfAbsent(new), from: $0) }
    }

    /// Takes a proof, has the client remove the keyslot, and then removes the key.
    func removeDisk() throws {
        let name = try diskKeyName
        try vault.contents.withProof(proof) { vault in
            guard let key = try vault.storedKeyIfPresent(named: name) else {
                throw MortiseError(
                    .notFound, "That disk is not enrolled with this vault.",
                    advice:
                        "If you removed a copy of it, `mortise key undo \(name.keyName)` brings the key back. "
                        + "`cryptsetup luksDump` shows the keyslot of any other vault, which `luksKillSlot` removes.")
            }
            try connection.send(.data(diskKey(key, from: vault).encoded))
            _ = try connection.ask(.pull)
            try vault.removeKey(name)
            changes.add("removed the key \(name: name.keyName)", in: vault)
        }
    }

    private var name: Name { get throws { try Name(ofKey: request.required(.name)) } }

    private var diskKeyName: Name {
        get throws { try Name(ofKey: "\(ownRecordPrefix)disk/\(request.required(.name))") }
    }

    private var lifetime: KeyLifetime? {
        get throws {
            try request.text(.lifetime).map { text in
                guard let lifetime = KeyLifetime(rawValue: text) else { throw MortiseError(unknownLifetime: text) }
                return lifetime
            }
        }
    }

    /// Makes the key if it is missing and the request has a lifetime for it.
    private func find(_ name: Name, in vault: UnlockedVault) throws -> StoredKey {
        guard let lifetime = try lifetime else { return try vault.storedKey(named: name) }
        if let key = try vault.storedKeyIfPresent(named: name) { return key }
        try checkMayCreate(name.keyName)
        let new = StoredKey(named: name, lifetime: lifetime)
        let key = try vault.addIfAbsent(new)
        if key.secret.matches(new.secret) { changes.add("made the key \(name: name.keyName)", in: vault) }
        userState.folders.noteChange()
        return key
    }

    private func release(_ key: StoredKey, from vault: UnlockedVault, isLogged: Bool) -> SecretReply {
        if isLogged { changes.add("got the key \(name: key.name.keyName)", in: vault) }
        return SecretReply(key.secret)
    }

    private func diskKey(_ key: StoredKey, from vault: UnlockedVault) -> DiskKey {
        DiskKey(
            secret: release(key, from: vault, isLogged: true).secret,
            identifier: Purpose.diskKeyID.digest(key.secret).hex)
    }

    private func isNewRelease(of name: Name) -> Bool { userState.releases.isNew(name, to: connection.pid) }

    /// Runs `change` after a proof, unless a folder or disk uses the key.
    private func changing(_ name: Name, _ change: (UnlockedVault) throws -> Void) throws {
        if let unlocked = try? vault.unlocked() { try checkUnused(name, in: unlocked) }
        try vault.contents.withProof(proof) { vault in
            try checkUnused(name, in: vault)
            try change(vault)
        }
    }

    private func checkUnused(_ name: Name, in vault: UnlockedVault) throws {
        guard !request.has(.force), let key = try vault.storedKeyIfPresent(named: name),
            let user = userState.folders.uses(of: key).first
        else { return }
        let command =
            key.folder != nil
            ? "folder decrypt" : name.keyName == AppSecrets.namedKey ? "desktop disable" : "disk remove"
        throw MortiseError(
            .refused, "The key \(name.keyName.quoted) opens \(user.quoted). Nothing was changed.",
            advice: "Run `mortise \(command)` first. If you no longer need what it opens, add `--force`.")
    }

    private func checkMayCreate(_ name: String) throws {
        guard name.utf8.starts(with: ownRecordPrefix.utf8) else { return }
        throw MortiseError(
            .refused, "Names under \(ownRecordPrefix) are for Mortise's own keys.", advice: "Choose another name.")
    }
}
