extension Vault {
    /// Changes what needs no account key: counters, ties and invalidations. Returns the header as it then is.
    @discardableResult
    func editHeader(_ edit: (inout Header) throws -> Void) throws -> Header {
        let (old, new) = try withStorage { storage in
            let old = storage.header
            try storage.edit(edit)
            return (old, storage.header)
        }
        settle(from: old, to: new)
        return new
    }

    /// Changes factors or policy with the keys that the lease holds, and splits the account key anew.
    func change(asking: Mediator, _ edit: (inout Draft) throws -> Void) throws {
        let (old, new, damaged, untied) = try withKeys(of: asking.lease) { storage, keys in
            let old = storage.header
            var draft = try Draft(old, keys: keys)
            try edit(&draft)
            let damaged = try commit(draft, to: &storage, for: asking.lease)
            return (old, storage.header, damaged, draft.untied)
        }
        settle(from: old, to: new)
        tell(asking, ofRotationFinding: damaged)
        tell(asking, ofUntied: untied)
    }

    /// Commits a draft, rotating if it must. Returns the damage that a rotation found, or nil without one.
    func commit(_ draft: Draft, to storage: inout Storage, for lease: Lease) throws -> Damage? {
        let old = try lease.keys()
        let keys = draft.rotates ? try VaultKeys(vaultID: old.generation.vaultID) : old
        var damaged: Damage?
        let header = try draft.sealed(under: keys)
        let headerKey = storage.headerKey
        func moveRecords(_ table: RecordTable) throws {
            if draft.rotates {
                // Some damage misleads a look-up without an error, and what it hid would stay under the old key.
                guard try table.database.passes("PRAGMA quick_check(1)") else { throw Database.malformed }
                let records = Records(table, keys: old)
                damaged = Damage(
                    records: try records.rotate(to: keys, check: lease.check),
                    documents: try records.catalog.rotate(to: keys, check: lease.check))
                damaged?.formerVersions = try records.rotateHistory(to: keys, check: lease.check)
                try records.renewSideKeys(for: keys, headerKey: headerKey)
            }
            try lease.check()
        }
        // A bad page must not keep anyone from removing a lost key, or from recovering.
        if try Database.unlessMalformed({ try storage.commit(header, with: moveRecords) }) == nil {
            try storage.rebuild()
            report(.rebuilt)
            try storage.commit(header, with: moveRecords)
        }
        expireHistory(in: storage, recounting: true)
        lease.hold(keys)
        session.withLock { session in
            session.unlocked?.hold(keys)
            session.idleLock = draft.header.policy.idleLock
            session.noteUse(at: clock.now())
        }
        return damaged
    }

    func tell(_ asking: Mediator, ofRotationFinding damaged: Damage?) {
        guard let damaged else { return }
        for path in disk.withLock({ $0.folder.damagedDatabases }) where (try? Files.exists(path)) == true {
            switch try? withDisk({ _ in try Store.disarm(at: path) }) {
            case true: asking.say("The database had bad pages, and was rebuilt. The old file is kept as \(path).")
            case nil: asking.say("\(path) is a damaged old copy, which old secrets still open. Remove it when you can.")
            case false: break
            }
        }
        report(.rotated(damagedRecords: damaged.count))
        if let damage = damaged.error("set aside, not deleted") { asking.say(damage.message) }
    }

    /// Reports what a commit did to enrolments, and only now releases what the old ones held outside the vault.
    func settle(from old: Header, to new: Header) {
        for before in old.enrollments where before.isLive {
            let after = new[id: before.id]
            guard after?.identity != before.identity else { continue }
            if after == nil { report(.removed(before.kind, id: before.id)) }
            if after?.isLive == false { report(.invalidated(before.kind, id: before.id)) }
            if !new.uses(before.state, of: before.kind) { registry[before.kind]?.forget(state: before.state) }
        }
        if old.isOlderCopy || old.enrollments.map(\.identity) != new.enrollments.map(\.identity) {
            disk.withLock { releaseUnused($0) }
        }
        for after in new.enrollments where after.isLive && old[id: after.id]?.identity != after.identity {
            report(.enrolled(after.kind, id: after.id))
        }
    }
}
