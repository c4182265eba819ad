extension Vault {
    /// Erases the vault for good: its keys first, then its files. It need not be unlocked, or even readable.
    public func destroy() throws { try destroy(proof: nil) }

    /// The same after a proof, for a host whose caller could not simply delete the files.
    package func destroy(proof: Proof?) throws {
        if let proof { try operation { try take(proof, for: $0) } }
        try destroy(sparing: [])
    }

    /// The factors are not told to forget the enrolments with these IDs, which live on elsewhere.
    func destroy(sparing spared: [String]) throws {
        try withDisk { disk in
            guard try hasDatabase(&disk) else { throw MortiseError.noVault }
            lock()
            // This is the commit. After a crash, whoever next opens the folder finds it and finishes.
            try erase(&disk) { try $0.markForErasure(sparing: spared) }
        }
    }

    /// A mark that is there counts even if making it failed: a vault that the next start erases must not stay in use.
    func erase(_ disk: inout Disk, marking mark: (VaultFolder) throws -> Void) throws {
        do { try mark(disk.folder) } catch  where (try? disk.folder.isMarkedForErasure()) == true {}
        try finishErasing(&disk)
    }

    /// Whether the folder holds an erasure or a new binding that was cut short. Opening the vault sees to either.
    package static func hasUnfinishedWork(at folder: String) -> Bool {
        let folder = VaultFolder(path: folder)
        return (try? folder.isMarkedForErasure() || Files.exists(folder.unsettledFile)) == true
    }

    func finishErasing(_ disk: inout Disk) throws {
        unload(&disk)
        session.withLock { $0.apply(.erased) }
        // Were the mark lost in a power cut, a vault would come back without its keys.
        try Files.syncFolder(holding: disk.folder.tombstone)
        var bindings = try disk.folder.bindings()
        // The database may be another vault's, so it has a say only where the journal agrees or is lost.
        if let row = try? Store.row(at: disk.folder.database),
            bindings.isEmpty || bindings.contains(row.binding),
            let header = try? Header.open(
                row, with: HeaderKey(device(keeping: row.protection).open(row.binding).headerKey))
        {
            bindings.append(row.binding)
            let spared = try disk.folder.spared()
            for enrollment in header.enrollments where enrollment.isLive && !spared.contains(enrollment.id) {
                registry[enrollment.kind]?.forget(state: enrollment.state)
            }
        }
        try destroy(bindings: bindings)
        let wasRevoked = try disk.folder.erase()
        documents.recount()
        report(.erased)
        if wasRevoked, disk.folder.revocationCause == .revoked { report(.revoked) }
    }
}
