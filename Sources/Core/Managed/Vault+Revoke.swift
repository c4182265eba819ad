extension Vault {
    /// Erases the vault of a device that its authority has revoked, and leaves a tombstone that says so.
    func revoke(_ device: DeviceIdentity) throws {
        // First and without the disk, so that no key outlives the answer even if nothing can be written.
        let isOurs = session.withLock { session in
            guard session.device == device else { return false }
            session.window?.obstacle = .revoked
            session.judge(at: clock.now())
            return true
        }
        guard isOurs else { return }
        report(.wentStale(.revoked))
        try withDisk { disk in
            guard session.withLock({ $0.device }) == device else { return }
            try erase(&disk) { try $0.markRevoked() }
        }
    }

    /// Whether the folder has a revoked device's tombstone, which only a sign-in or ``clearRevocation()`` takes away.
    package static func isRevoked(at folder: String) -> Bool { VaultFolder(path: folder).isRevoked }

    /// What that tombstone says, if there is one.
    package static func revocationCause(at folder: String) -> MortiseError? {
        VaultFolder(path: folder).revocationCause
    }

    /// Erases a managed vault at its user's wish, and leaves a revocation's tombstone, so that the account stays managed.
    package func destroyLeavingTombstone() throws {
        try withDisk { disk in
            guard try hasDatabase(&disk) else { throw MortiseError.noVault }
            lock()
            try erase(&disk) { try $0.markRevoked(byUser: true) }
        }
    }

    package var isRevoked: Bool { disk.withLock { $0.folder.isRevoked } }

    package func clearRevocation() throws {
        try withDisk { disk in
            _ = try hasDatabase(&disk)
            try disk.folder.clearRevocation()
        }
    }
}
