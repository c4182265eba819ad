// Which device key a vault has, and what that key holds for it.
extension Vault {
    /// The kind of key that a vault gets unless its host names another.
    var usualProtection: DeviceProtection { devices[0].protection }

    func device(of header: Header) throws -> any DeviceKey { try device(keeping: header.protection) }

    func device(keeping protection: DeviceProtection?) throws -> any DeviceKey {
        guard let protection else { throw Header.damaged }
        guard let device = devices.first(where: { $0.protection == protection }) else {
            throw MortiseError(
                .unavailable,
                "The vault's device key is of the kind \"\(protection.rawValue)\", and there is none here.",
                remedy: .recover)
        }
        return device
    }

    /// The header, once the device has shown that it still has the key. Every prompt comes after this.
    func verifiedHeader() throws -> Header {
        // Asked without the disk, so that a slow chip holds up no read.
        if let (device, binding, key) = disk.withLock({
            $0.storage.map { ($0.device, $0.header.binding, $0.headerKey) }
        }),
            case let answer = Result(catching: { try device.holds(key.secret, for: binding) }),
            (try? answer.get()) != true
        {
            try withDisk { disk in
                guard disk.storage?.header.binding == binding else { return }
                guard case .failure(let cause) = answer else { return unload(&disk) }
                let error = MortiseError(cause)
                // Records need no device, so an unlocked vault stays so. It may be the last chance to read them.
                if session.withLock({ $0.state }) != .unlocked {
                    unload(&disk)
                    session.withLock { $0.apply(.headerUnusable) }
                }
                throw error
            }
        }
        return try withStorage { $0.header }
    }

    /// The clock of the vault's device, if it has one.
    package func poweredTime() throws -> Duration? {
        let header = try withStorage { $0.header }
        return try device(of: header).poweredTime(for: header.binding)
    }

    /// Has the device make a state, which it keeps until ``abandon(states:)``, and after that if the header names it.
    func makeDeviceState(_ make: () throws -> [UInt8]) throws -> [UInt8] {
        disk.withLock { $0.statesInTheMaking += 1 }
        let state = Result(catching: make)
        disk.withLock { disk in
            disk.statesInTheMaking -= 1
            if case .success(let state) = state { disk.pendingStates.append(state) }
        }
        return try state.get()
    }

    func abandon(states: [[UInt8]]) {
        disk.withLock { disk in
            for state in states {
                if let place = disk.pendingStates.firstIndex(of: state) { disk.pendingStates.remove(at: place) }
            }
            releaseUnused(disk)
        }
    }

    /// Has the device release what it holds for enrolments that are gone, or that a failure or a crash cut short.
    func releaseUnused(_ disk: Disk) {
        // What an older copy does not know of is the newest copy's, which can still be put back.
        guard disk.statesInTheMaking == 0, let storage = disk.storage, !storage.header.isOlderCopy else { return }
        guard storage.store.isCertain() else { return }
        let used = storage.header.enrollments.filter { $0.isLive && $0.strength == .guessable }
        storage.device.keep(only: used.map(\.deviceState) + disk.pendingStates, under: storage.header.binding)
    }

    /// Has the device make `header`'s binding for `body`, whose last step is the commit.
    ///
    /// Afterwards only one binding is left, the new one or the old. If a crash comes first, the next start sees to that.
    func binding(_ header: Header, isFirst: Bool, _ body: () throws -> Void) throws {
        defer { try? withDisk(settleBindings) }
        try withDisk { disk in
            try? settleBindings(&disk)
            try disk.folder.setUnsettled(VaultFolder.Unsettled(binding: header.binding, isFirst: isFirst))
            try disk.folder.setBindings(disk.folder.bindings() + [header.binding])
        }
        try device(of: header).create(header.binding)
        try body()
    }

    func settleBindings(_ disk: inout Disk) throws {
        guard let new = try disk.folder.unsettled() else { return }
        // The database decides, since a commit can report a failure after it has taken effect.
        let store =
            try Files.exists(disk.folder.database) ? disk.storage?.store ?? Store(path: disk.folder.database) : nil
        guard store?.isCertain() ?? new.isFirst else { return }
        let current = try store?.row().binding
        let all = try disk.folder.bindings()
        // Those that a new vault finds in its journal are some other database's, which may come back.
        let spare = current != new.binding ? [new.binding] : new.isFirst ? [] : all.filter { $0 != current }
        try destroy(bindings: spare)
        try VaultFolder.remove(database: disk.folder.unfinishedDatabase)
        let kept = all.filter { !spare.contains($0) }
        if store == nil {
            try documents.deleteDrafts()
            // A managed vault that has lost its database needs its address for the next try.
            if kept.isEmpty { try disk.folder.setAddress(nil) }
        }
        try disk.folder.setBindings(kept)
        try disk.folder.setUnsettled(nil)
    }

    func destroy(bindings: [[UInt8]]) throws {
        for binding in Set(bindings) { for device in devices { try device.destroy(binding) } }
    }
}
