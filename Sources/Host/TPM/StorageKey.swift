import CMortiseTSS
import MortiseEngine

/// The key that stays in the chip, under which all others are made. It is pinned when a vault is bound.
struct StorageKey: Equatable {
    /// Where all software expects it, and where Mortise puts its own if the key there will not do.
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
    /// Works under the pinned key without asking whether the chip has it. If it has not, every session fails.
    func assume(_ key: StorageKey) throws {
        leaveParent()
        parent = (key, try handle(describedBy: key.description))
    }

    /// Works under the pinned key, once the chip has shown that it has it. Its place may have changed.
    func confirm(_ key: StorageKey) throws {
        try assume(key)
        let occupant = try readPublic(of: parentHandle)?.name
        if occupant == key.name { return }
        // That proves nothing yet. The hierarchy may be disabled, or someone may have evicted or replaced just the key.
        leaveParent()
        if try locate(key) { return }
        guard let remade = try unless(.badAuth, body: makeStorageKey) else {
            throw occupant == nil ? Fault.ownerPassword : Fault.cleared
        }
        guard try name(of: remade) == key.name else { throw Fault.cleared }
        try persist(remade)
        guard try locate(key) else { throw Fault.noStorageKey }
    }

    private func leaveParent() { if let handle = parent.take()?.handle { close(handle) } }

    /// Works under the pinned key if it is at either place.
    private func locate(_ key: StorageKey) throws -> Bool {
        for place in StorageKey.places {
            guard let handle = try find(place), try name(of: handle) == key.name else { continue }
            // A description starts with the handle. All the rest is pinned, and is not taken from the chip.
            let description = ByteWriter.bytes { $0.u32(Int(place)) } + key.description.dropFirst(4)
            try assume(StorageKey(place: place, name: key.name, description: description))
            return true
        }
        return false
    }

    /// Works under the chip's storage key, whichever that is. Returns nil if it has none yet.
    func findStorageKey() throws -> StorageKey? {
        for place in StorageKey.places {
            guard let handle = try find(place), try isFit(handle) else { continue }
            let key = StorageKey(place: place, name: try name(of: handle), description: try describe(handle))
            parent = (key, handle)
            return key
        }
        return nil
    }

    /// Gives the chip a storage key. Like any other software's, it is shared, and stays when the last vault has gone.
    func provideStorageKey() throws {
        let key = try asOwner(makeStorageKey)
        // Another process may have done it while this one waited for its turn.
        guard try findStorageKey() == nil else { return }
        try persist(key)
    }

    /// A key that counts towards the chip's lockout would have every power cut count against all its users.
    private func isFit(_ key: Handle) throws -> Bool {
        guard let area = try readPublic(of: key)?.area,
            area.objectAttributes == Template.storageKey.attributes.rawValue,
            area.nameAlg == Algorithm.sha256
        else { return false }
        // Someone may have given it a password. This command is the cheapest that needs it, and loads nothing.
        let code = tss.Load(
            esys, key, .password, .nothing, .nothing, arena.buffer([UInt8]()), arena.hold(Template.openHMAC.area()),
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
        guard let place = try StorageKey.places.first(where: { try find($0) == nil }) else { throw Fault.noStorageKey }
        _ = try unless(.nvDefined) {
            try check(
                tss.EvictControl(esys, .owner, key, .password, .nothing, .nothing, place, arena.hold(Handle.nothing)))
        }
        try flush(key)
    }
}
