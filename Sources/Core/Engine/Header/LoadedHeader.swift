/// A header that the device key has authenticated. Every write of the header goes through this type.
package struct LoadedHeader: Sendable {
    private let store: any MaintainedStore
    package private(set) var header: Header
    package let device: any DeviceKey
    package let headerKey: HeaderKey
    /// What the device may hold as the anchor. A write that failed may yet have taken effect, so there can be several.
    private var anchored: [[UInt8]]
    /// The anchor of the header's bytes in the store.
    private var storedAnchor: [UInt8]
    /// The key ID in the store, which a commit expects to find there.
    private var storedKeyID: [UInt8]

    /// Reads and verifies the header. A rollback is only marked in memory, so that the newest copy can still be put
    /// back.
    package init(_ store: any MaintainedStore, row: SealedHeader, device: any DeviceKey) throws {
        try self.init(store, replacing: row, binding: row.binding, device: device) { try Header.open(row, with: $0) }
        if anchored.contains(where: header.previousAnchors.contains) {
            // A crash came between the commit and the anchor.
            if store.isCertain() { advanceAnchor() }
        } else if !isAnchored {
            header.distrustAsOlderCopy()
            return
        }
        // Either a crash came between counting the last try and checking it, or the recovery wrapper's copy is damaged.
        var settled = header
        settled.invalidateExhausted()
        if try settled != header || row.rescue != header.rescue() {
            try? commit(settled)
        }
    }

    /// Prepares a commit that moves the stored vault to `header`'s binding.
    package init(_ store: any MaintainedStore, rebinding header: Header, device: any DeviceKey) throws {
        guard let row = try store.load() else { throw MortiseError.noVault }
        try self.init(store, replacing: row, binding: header.binding, device: device) { _ in
            (header, header.anchor)
        }
    }

    private init(
        _ store: any MaintainedStore, replacing row: SealedHeader, binding: [UInt8], device: any DeviceKey,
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

    /// Writes a new header, and whatever `work` does to the payload, in one transaction.
    package mutating func commit(_ new: Header, alongWith work: () throws -> Void = {}) throws {
        var new = new
        var anchor = new.anchor
        // An older copy replaces the anchor only after a proof.
        let isLasting = !new.isOlderCopy && anchor != storedAnchor
        if isLasting {
            new.previousAnchors = anchored
            anchor = new.anchor
        }
        var sealed = try SealedHeader(new, sealedUnder: headerKey)
        sealed.replacedKeyID = storedKeyID
        try store.commit(sealed, alongWith: work)
        header = new
        storedAnchor = anchor
        storedKeyID = new.generation.keyID
        if !new.isOlderCopy, !isAnchored { advanceAnchor() }
        if isLasting { store.scrub() }
    }

    package mutating func edit(_ change: (inout Header) throws -> Void) throws {
        var new = header
        try change(&new)
        if new != header { try commit(new) }
    }

    /// Writes the anchor. The change is already committed, so a failure is ignored; the next commit or start tries
    /// again.
    private mutating func advanceAnchor() {
        let anchor = storedAnchor
        if !anchored.contains(anchor) { anchored.append(anchor) }
        if (try? device.setAnchor(anchor, of: header.binding)) != nil { anchored = [anchor] }
    }
}
