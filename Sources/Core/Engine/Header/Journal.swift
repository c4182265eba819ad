/// The small files beside a header that must outlive it: which device keys exist, and whether the vault is being erased.
package struct Journal: Sendable {
    /// A binding that is being made, and is needed only if the header comes to name it.
    struct PendingBinding {
        var binding: [UInt8]
        /// Whether it is for a new vault, rather than in place of another binding.
        var isFirst: Bool
    }

    /// How each file's path begins.
    package let prefix: String

    package init(prefix: String) { self.prefix = prefix }

    /// Says that the vault is being erased.
    var tombstone: String { prefix + "tombstone" }
    /// Names a managed vault's account, for when its header cannot be read.
    private var addressFile: String { prefix + "authority" }
    /// The same file once its device is revoked: first while the vault is being erased, and then for good.
    private var revoking: String { prefix + "revoking" }
    private var revocation: String { prefix + "revoked" }
    /// Says that the tombstone is of a vault that its own user destroyed.
    private var destroyedByUser: String { prefix + "destroyed" }
    /// Names each binding before the device makes it, so that erasing finds it even if the header is lost.
    private var bindingsFile: String { prefix + "bindings" }
    /// Exists while a new binding is being made, and holds its ``PendingBinding``.
    private var pendingBindingFile: String { prefix + "unsettled" }
    /// Exists while the vault may unlock with nobody there.
    private var unattendedFile: String { prefix + "unattended" }

    package var allowsUnattended: Bool { (try? Files.exists(unattendedFile)) == true }

    func allowUnattended() { if !allowsUnattended { try? Files.touch(unattendedFile) } }

    package func forbidUnattended() { if allowsUnattended { try? Files.remove(unattendedFile) } }

    /// Whether the vault is a managed one, in whatever state.
    package var isManaged: Bool { (try? Files.exists(addressFile)) == true }

    /// Whether a crash interrupted an erasure or a new binding. Opening the vault finishes either.
    package var hasUnfinishedWork: Bool { (try? isMarkedForErasure() || Files.exists(pendingBindingFile)) == true }

    package func makeFolder() throws {
        let folder = Files.parent(of: tombstone)
        try Files.makeFolder(folder)
        Files.syncFolders(above: folder)
    }

    package func bindings() throws -> [[UInt8]] {
        let bytes = try Files.read(bindingsFile, upTo: 1024 * identifierBytes)?.withExposedBytes { Array($0) } ?? []
        return (0..<bytes.count / identifierBytes).map {
            Array(bytes[($0 * identifierBytes)...].prefix(identifierBytes))
        }
    }

    func setBindings(_ bindings: [[UInt8]]) throws {
        guard !bindings.isEmpty else { return try Files.remove(bindingsFile) }
        try Files.replace(bindingsFile, with: Secret(copying: bindings.flatMap { $0 }))
    }

    func pendingBinding() throws -> PendingBinding? {
        try Files.read(pendingBindingFile, upTo: 2 * identifierBytes).flatMap { contents in
            try? ByteReader.decode(contents) { PendingBinding(binding: try $0.bytes(), isFirst: try $0.flag()) }
        }
    }

    func setPendingBinding(_ pendingBinding: PendingBinding?) throws {
        guard let pendingBinding else { return try Files.remove(pendingBindingFile) }
        try Files.replace(
            pendingBindingFile,
            with: ByteWriter.secret { writer in
                writer.bytes(pendingBinding.binding)
                writer.flag(pendingBinding.isFirst)
            })
    }

    /// Writes the tombstone. With no `ids` it is empty, and so can be written on a full disk.
    func markForErasure(sparing ids: [String]) throws {
        try ids.isEmpty
            ? Files.touch(tombstone) : Files.replace(tombstone, with: Secret(copying: ids.joined(separator: "\n").utf8))
    }

    /// Marks the vault as revoked by renaming a file, which works on a full disk.
    func markRevoked(byUser: Bool = false) throws {
        // This file only affects the wording of a message, so a failure is ignored.
        if !isRevoked { try? byUser ? Files.touch(destroyedByUser) : Files.remove(destroyedByUser) }
        try Files.exists(addressFile) ? Files.rename(addressFile, to: revoking) : Files.touch(revoking)
    }

    func isMarkedForErasure() throws -> Bool { try Files.exists(tombstone) || Files.exists(revoking) }

    package var isRevoked: Bool { [revoking, revocation].contains { (try? Files.exists($0)) == true } }

    /// Why there is no vault, if there is a tombstone that says so.
    package var revocationCause: MortiseError? {
        isRevoked ? (try? Files.exists(destroyedByUser)) == true ? .destroyedByUser : .revoked : nil
    }

    package func clearRevocation() throws { for file in [revocation, destroyedByUser] { try Files.remove(file) } }

    package func address() throws -> AuthorityAddress? { try address(in: addressFile) }

    package func revokedAddress() throws -> AuthorityAddress? { try address(in: revocation) }

    private func address(in file: String) throws -> AuthorityAddress? {
        try Files.read(file, upTo: Limits.addressFileBytes).flatMap { contents in
            try? ByteReader.decode(contents) { reader in
                var address = try AuthorityAddress(from: &reader)
                if reader.remaining > 0 { try address.readHandovers(from: &reader) }
                return address
            }
        }
    }

    package func setAddress(_ new: AuthorityAddress?) throws {
        guard let new else { return try Files.remove(addressFile) }
        guard try address() != new else { return }
        let contents = ByteWriter.secret { writer in
            new.write(to: &writer)
            if !new.handovers.isEmpty { new.writeHandovers(to: &writer) }
        }
        try Files.replace(addressFile, with: contents)
    }

    func spared() throws -> [String] {
        let text = try Files.read(tombstone, upTo: 4096)?.withExposedBytes { String(decoding: $0, as: UTF8.self) }
        return text?.split(separator: "\n").map(String.init) ?? []
    }

    /// Removes every file, the tombstone last. Returns whether the vault was revoked; the mark of that stays.
    package func erase() throws -> Bool {
        forbidUnattended()
        for file in [addressFile + ".new", addressFile] { try Files.remove(file) }
        for file in [
            pendingBindingFile + ".new", pendingBindingFile, bindingsFile + ".new", bindingsFile, tombstone + ".new",
            tombstone,
        ] {
            try Files.remove(file)
        }
        guard try Files.exists(revoking) else { return false }
        // A later revocation, by an authority of the user's own, must not take an earlier one's place.
        try Files.exists(revocation) ? Files.remove(revoking) : Files.rename(revoking, to: revocation)
        return true
    }
}
