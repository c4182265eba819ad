import MortiseEngine
import Synchronization

/// A device key that cannot leave this machine's TPM 2.0.
///
/// Every guess at a password needs the chip, and the chip itself counts a PIN's misses. It depends on no PCR and
/// never touches the chip's lockout. libtss2 is loaded at the first use; it logs to standard error unless the
/// environment has `TSS2_LOG=all+none`.
public final class TPMDeviceKey: DeviceKey {
    /// What a binding's file holds.
    private struct BindingFile {
        let storageKey: StorageKey
        let sealedSecret: Blob
    }

    private let tpm: TPM
    private let folder: String
    /// Lets only one of this user's requests wait for the chip, so that one user's many cannot delay another's.
    private let queue = Mutex(())

    /// Keeps what goes with the chip in `folder`, which is made when it is first needed. Several vaults may share
    /// one, and then share one of the chip's few NV indices.
    public convenience init(folder: String, tcti: String = "device:/dev/tpmrm0") {
        self.init(folder: folder, tpm: TPM(at: .tcti(tcti), folder: "\(folder)/tpm"))
    }

    package init(folder: String, tpm: TPM) {
        self.folder = folder
        self.tpm = tpm
    }

    /// A TPM.
    public var protection: DeviceProtection { .tpm }

    /// Pins the storage key, and seals a random secret to it. It makes that key and the anchor's index if need be.
    public func create(_ binding: [UInt8]) throws {
        let ledgerFile = try LedgerFile(in: tpm.folder)
        if try tpm.withChip({ try $0.findStorageKey() }) == nil { try tpm.withChip { try $0.provideStorageKey() } }
        try tpm.withChip { chip in
            guard let key = try chip.findStorageKey() else { throw TPMError.noStorageKey }
            try ledgerFile.edit(key) { $0.add(binding) }
            _ = try ChipResources(chip: chip, ledgerFile: ledgerFile, key: key).provideAnchor()
            try store(BindingFile(storageKey: key, sealedSecret: chip.seal(.random())), as: binding)
        }
        for made in [folder, tpm.folder] { Files.syncFolders(above: made) }
    }

    /// Has the chip unseal the binding's secret, and reads the anchor's index.
    public func open(_ binding: [UInt8]) throws -> (headerKey: Secret, anchor: [UInt8]?) {
        try withResources(of: binding) { resources, stored in
            (
                Purpose.headerKey.derive(try resources.chip.unseal(stored.sealedSecret)),
                try resources.readAnchor(forUnlock: true)?.state?.anchors[binding]
            )
        }
    }

    /// Asks the chip for the name of its storage key, which takes one command.
    public func holds(_ headerKey: Secret, for binding: [UInt8]) throws -> Bool {
        let stored = try stored(binding)
        try withChip { try confirm(stored, of: binding, in: $0) }
        return true
    }

    /// Has the chip make a key for this secret alone, and with `tries` an index that counts its misses.
    public func enroll(_ stretched: Secret, tries: Int?, under binding: [UInt8]) throws -> [UInt8] {
        try withResources(of: binding) { resources, _ in
            guard let tries else { return try FactorKey(in: resources.chip).state }
            // Indices that were released earlier may be taking the room that this one needs.
            try? resources.removeUnwanted()
            return try FactorKey(for: stretched, tries: tries, under: binding, in: resources).state
        }
    }

    /// Has the chip make an HMAC of the guess.
    public func bind(_ stretched: Secret, state: [UInt8], under binding: [UInt8]) throws -> Secret {
        let key = try stored(binding).storageKey
        let factorKey = try FactorKey(state: state)
        var isPending = false
        do {
            return try withChip { chip in
                // The vault has just checked that this is the right chip, but that may have changed during the prompt.
                try factorKey.limit == nil ? chip.useUnchecked(key) : chip.confirm(key)
                do {
                    return try factorKey.bind(stretched, through: chip, isPending: &isPending)
                } catch let code as ResponseCode where !code.isWarning {
                    try chip.confirm(key)
                    throw code
                }
            }
        } catch  where isPending {
            throw DeviceKeyError.unanswered(MortiseError(error))
        }
    }

    /// Removes the indices of other states, now or as soon as the chip allows.
    public func keep(only states: [[UInt8]], under binding: [UInt8]) {
        guard let key = try? stored(binding).storageKey, let ledgerFile = try? LedgerFile(in: tpm.folder),
            let kept = try? states.compactMap({ try FactorKey(state: $0).limit?.number })
        else { return }
        try? ledgerFile.edit(key) { $0.release(of: binding, keeping: kept) }
        tpm.tidy(ledgerFile)
    }

    /// Extends the anchor's index, which is one write to the chip.
    public func setAnchor(_ digest: [UInt8], of binding: [UInt8]) throws {
        try withResources(of: binding) { resources, _ in
            try resources.ledgerFile.edit(resources.key) { $0.add(binding) }
            try resources.advanceAnchor(resources.provideAnchor()) { $0[binding] = digest }
        }
    }

    /// Removes the sealed secret, which needs no chip. Its indices go now, or as soon as the chip allows.
    public func destroy(_ binding: [UInt8]) throws {
        try file(of: binding).remove()
        // An earlier try may have removed either file, and ended before its sync.
        for path in [file(of: binding).path, "\(tpm.folder)/ledger"] { try? Files.syncFolder(holding: path) }
        guard try LedgerFile.exists(in: tpm.folder) else { return }
        let ledgerFile = try LedgerFile(in: tpm.folder)
        let ledgers = ledgerFile.ledgers.filter { $0.bindings.contains(binding) }
        for ledger in ledgers { try ledgerFile.edit(ledger.storageKey) { $0.remove(binding) } }
        if !ledgers.isEmpty { tpm.tidy(ledgerFile) }
    }

    /// The chip's clock. It starts again when the chip is cleared, and a power cut can lose its last seconds.
    public func poweredTime(for binding: [UInt8]) throws -> Duration? {
        let stored = try stored(binding)
        return try withChip { chip in
            try confirm(stored, of: binding, in: chip)
            return try chip.readClock()
        }
    }

    private func withChip<Result: Sendable>(_ body: (Chip) throws -> Result) throws -> Result {
        try queue.withLock { _ in try tpm.withChip(body) }
    }

    private func withResources<Value: Sendable>(
        of binding: [UInt8], _ body: (ChipResources, BindingFile) throws -> Value
    )
        throws -> Value
    {
        let stored = try stored(binding)
        return try queue.withLock { _ in
            let ledgerFile = try LedgerFile(in: tpm.folder)
            return try tpm.withChip { chip in
                try confirm(stored, of: binding, in: chip)
                return try body(ChipResources(chip: chip, ledgerFile: ledgerFile, key: stored.storageKey), stored)
            }
        }
    }

    /// Checks that the chip has the pinned storage key, and saves the key's new handle if it has moved.
    private func confirm(_ stored: BindingFile, of binding: [UInt8], in chip: Chip) throws {
        try chip.confirm(stored.storageKey)
        guard let key = chip.parent?.key, key != stored.storageKey else { return }
        try store(BindingFile(storageKey: key, sealedSecret: stored.sealedSecret), as: binding)
    }

    private func store(_ stored: BindingFile, as binding: [UInt8]) throws {
        try file(of: binding).write { writer in
            stored.storageKey.write(to: &writer)
            stored.sealedSecret.write(to: &writer)
        }
    }

    private func file(of binding: [UInt8]) -> CheckedFile { CheckedFile(path: "\(folder)/\(binding.hex).tpm") }

    private func stored(_ binding: [UInt8]) throws -> BindingFile {
        do {
            let stored = try file(of: binding).read {
                BindingFile(storageKey: try StorageKey(from: &$0), sealedSecret: try Blob(from: &$0))
            }
            guard let stored else { throw DeviceKeyError.missingKey }
            return stored
        } catch let error as MortiseError where error.cause == .malformedData {
            throw MortiseError.damagedDeviceKey
        }
    }
}
