import CMortiseTSS
import MortiseEngine

/// The persistent key in the chip, under which all others are created. It is pinned when a vault is bound.
struct StorageKey: Equatable {
    /// The standard persistent handle, and the one that Mortise uses if the key at the standard one is unsuitable.
    static let places: [UInt32] = [0x8100_0001, 0x8100_4d52]

    var place: UInt32
    /// The digest of its public part, which changes when the chip is cleared.
    var name: [UInt8]
    /// Its public part, as ESAPI keeps it.
    var description: [UInt8]
}

extension StorageKey {
    init(from reader: inout ByteReader) throws {
        self.init(place: UInt32(try reader.u32()), name: try reader.bytes(), description: try reader.bytes())
    }

    func write(to writer: inout ByteWriter) {
        writer.u32(Int(place))
        writer.bytes(name)
        writer.bytes(description)
    }
}

extension Chip {
    /// Uses the pinned key as the parent, without checking that the chip has it. If it does not, every session fails.
    func useUnchecked(_ key: StorageKey) throws {
        leaveParent()
        parent = (key, try handle(describedBy: key.description))
    }

    /// Uses the pinned key as the parent, after checking that the chip has it. Its handle may have changed.
    func confirm(_ key: StorageKey) throws {
        try useUnchecked(key)
        let occupant = try readPublic(of: parentHandle)?.name
        if occupant == key.name { return }
        // The chip need not have been cleared: the hierarchy may be disabled, or only the key evicted or replaced.
        leaveParent()
        if try locate(key) { return }
        guard let remade = try nilIfFails(.badAuth, body: makeStorageKey) else {
            throw occupant == nil ? TPMError.ownerPassword : TPMError.cleared
        }
        guard try name(of: remade) == key.name else { throw TPMError.cleared }
        try persist(remade)
        guard try locate(key) else { throw TPMError.noStorageKey }
    }

    private func leaveParent() { if let handle = parent.take()?.handle { close(handle) } }

    /// Uses the pinned key as the parent if it is at either persistent handle. Returns whether it is.
    private func locate(_ key: StorageKey) throws -> Bool {
        for place in StorageKey.places {
            guard let handle = try find(place), try name(of: handle) == key.name else { continue }
            // A description starts with the handle. The rest stays pinned, and is not read from the chip.
            let description = ByteWriter.bytes { $0.u32(Int(place)) } + key.description.dropFirst(4)
            try useUnchecked(StorageKey(place: place, name: key.name, description: description))
            return true
        }
        return false
    }

    /// Uses whichever suitable storage key the chip has as the parent. Returns nil if it has none yet.
    func findStorageKey() throws -> StorageKey? {
        for place in StorageKey.places {
            guard let handle = try find(place), try isSuitable(handle) else { continue }
            let key = StorageKey(place: place, name: try name(of: handle), description: try describe(handle))
            parent = (key, handle)
            return key
        }
        return nil
    }

    /// Creates the chip's storage key. Other software shares it, so it stays after the last vault is destroyed.
    func provideStorageKey() throws {
        let key = try asOwner(makeStorageKey)
        // Another process may have done it while this one waited for its turn.
        guard try findStorageKey() == nil else { return }
        try persist(key)
    }

    /// Whether a key is suitable. One without `noDA` is not, since each power cut would count towards the lockout.
    private func isSuitable(_ key: Handle) throws -> Bool {
        guard let area = try readPublic(of: key)?.area,
            area.objectAttributes == Template.storageKey.attributes.rawValue,
            area.nameAlg == Algorithm.sha256
        else { return false }
        // The key may have a password. This is the cheapest command that would need it, and it loads nothing.
        let code = tss.Load(
            esys, key, .password, .nothing, .nothing, arena.buffer([UInt8]()),
            arena.hold(Template.unlimitedHMAC.area()),
            arena.hold(Handle.nothing))
        return ResponseCode(value: code).reason != .badAuth
    }

    private func makeStorageKey() throws -> Handle {
        try load {
            tss.CreatePrimary(
                esys, .owner, .password, .nothing, .nothing, arena.hold(TPM2B_SENSITIVE_CREATE()),
                arena.hold(Template.storageKey.area()), nil, arena.hold(TPML_PCR_SELECTION()), $0, nil, nil, nil, nil)
        }
    }

    private func persist(_ key: Handle) throws {
        guard let place = try StorageKey.places.first(where: { try find($0) == nil }) else {
            throw TPMError.noStorageKey
        }
        _ = try nilIfFails(.nvDefined) {
            try check(
                tss.EvictControl(esys, .owner, key, .password, .nothing, .nothing, place, arena.hold(Handle.nothing)))
        }
        try flush(key)
    }
}
