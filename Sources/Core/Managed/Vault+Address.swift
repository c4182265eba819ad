// Telling a managed vault from a personal one, even when its header cannot be read.
extension Vault {
    /// Whether the folder holds a managed vault, in whatever state. It opens nothing.
    package static func isManaged(at folder: String) -> Bool {
        (try? Files.exists(VaultFolder(path: folder).addressFile)) == true
    }

    /// The account of a managed vault, even one that is damaged, has lost its device key, or was revoked.
    package func authorityAddress() throws -> AuthorityAddress? {
        try withDisk { disk in
            _ = try? load(&disk)
            return try address(in: &disk) ?? (hasDatabase(&disk) ? nil : disk.folder.revokedAddress())
        }
    }

    /// The same error, but that a managed vault has neither a recovery nor a backup to be sent to.
    func suiting(_ error: MortiseError, to disk: inout Disk) -> MortiseError {
        guard [.recover, .restoreBackup].contains(error.remedy), (try? address(in: &disk)) != nil else { return error }
        return MortiseError(error.code, error.message, remedy: .resetCache)
    }

    private func address(in disk: inout Disk) throws -> AuthorityAddress? {
        if let storage = disk.storage { return storage.header.membership?.address }
        guard let address = try disk.folder.address() else { return nil }
        // A personal vault is the only copy of its data, so every sign that this is one counts.
        return (try? Store.row(at: disk.folder.database).rescue.isEmpty) == false ? nil : address
    }
}
