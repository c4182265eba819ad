/// A database whose header this device vouches for, and the one place where that header is written.
struct Storage: Sendable {
    private(set) var store: Store
    private(set) var header: Header
    let device: any DeviceKey
    let headerKey: HeaderKey
    /// What the device may hold as the anchor. A write that failed may yet have taken effect, so there can be several.
    private var anchored: [[UInt8]]
    /// The anchor of the header's bytes in the database.
    private var storedAnchor: [UInt8]
    /// The key ID in the database's row, which a commit expects to find there.
    private var storedKeyID: [UInt8]

    /// Reads and verifies the header. An older copy is only marked in memory, so the newest can still be put back.
    init(_ store: Store, row: HeaderRow, device: any DeviceKey) throws {
        try self.init(store, replacing: row, binding: row.binding, device: device) { key in
            let stored = try StoredHeader(row, key: key)
            return (stored.header, stored.anchor)
        }
        if anchored.contains(where: header.previousAnchors.contains) {
            // A crash came between the commit and the anchor.
            if store.isCertain() { advanceAnchor() }
        } else if !isAnchored {
            header.distrustAsOlderCopy()
            return
        }
        // A crash came between the last charge and its check; or the rescue copy is damaged.
        var settled = header
        settled.invalidateExhausted()
        if try settled != header || row.rescue != header.rescue() {
            try? commit(settled)
        }
    }

    /// Takes over a database, for a commit that gives it `header`'s binding.
    init(_ store: Store, rebinding header: Header, device: any DeviceKey) throws {
        try self.init(store, replacing: store.row(), binding: header.binding, device: device) { _ in
            (header, header.anchor)
        }
    }

    private init(
        _ store: Store, replacing row: HeaderRow, binding: [UInt8], device: any DeviceKey,
        read: (HeaderKey) throws -> (header: Header, anchor: [UInt8])
    ) throws {
        let (key, anchor) = try device.open(binding)
        headerKey = try HeaderKey(key)
        (header, storedAnchor) = try read(headerKey)
        self.store = store
        self.device = device
        anchored = anchor.map { [$0] } ?? []
        storedKeyID = row.generation.keyID
    }

    /// Whether the device is known to hold this header's anchor.
    var isAnchored: Bool { anchored == [storedAnchor] }

    mutating func rebuild() throws { store = try store.rebuilt() }

    /// Writes a new header, and whatever `body` does to the records, in one transaction.
    mutating func commit(_ new: Header, with body: (RecordTable) throws -> Void = { _ in }) throws {
        var new = new
        // An older copy takes over the anchor only with a proof.
        let isLasting = !new.isOlderCopy && new.anchor != storedAnchor
        if isLasting { new.previousAnchors = anchored }
        try store.commit(expecting: storedKeyID, writing: HeaderRow(new, sealedUnder: headerKey), for: .essential, body)
        header = new
        storedAnchor = new.anchor
        storedKeyID = new.generation.keyID
        if !new.isOlderCopy, !isAnchored { advanceAnchor() }
        if isLasting { store.scrub() }
    }

    mutating func edit(_ change: (inout Header) throws -> Void) throws {
        var new = header
        try change(&new)
        if new != header { try commit(new) }
    }

    /// The change is committed, so failing here must not fail it. The next commit or start tries again.
    private mutating func advanceAnchor() {
        let anchor = storedAnchor
        if !anchored.contains(anchor) { anchored.append(anchor) }
        if (try? device.setAnchor(anchor, of: header.binding)) != nil { anchored = [anchor] }
    }
}

extension HeaderRow {
    init(_ header: Header, sealedUnder key: HeaderKey) throws {
        self.init(
            generation: header.generation, protection: header.protection, binding: header.binding,
            header: header.sealed(under: key), rescue: try header.rescue())
    }
}
