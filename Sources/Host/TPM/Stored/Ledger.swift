import MortiseEngine

/// The record of everything that one agent keeps in one chip.
struct Ledger: Equatable {
    /// An NV index, listed from before it is defined until it is removed. Mortise never removes an unlisted index.
    struct Entry: Equatable {
        var index: Index
        /// The binding whose retry limit it is. Empty for the anchor, and for a test of room.
        var binding: [UInt8]
        /// False until the index is complete, and again once it is no longer needed.
        var isWanted: Bool
    }

    /// What is needed to read and extend the anchor's index.
    struct Access: Equatable {
        var index: Index
        var description: [UInt8]
        /// The index's authorization value, which keeps the chip's other users from extending it.
        var secret: [UInt8]
    }

    /// The anchors of all the agent's vaults, and the index's value before it was extended by them.
    struct State: Equatable {
        var previous: [UInt8]
        var anchors: [[UInt8]: [UInt8]]

        var digest: [UInt8] { sha256(ByteWriter.bytes(writeAnchors)) }

        /// The index's value in this state. No other state gives the same value, so the file needs no MAC.
        var value: [UInt8] { sha256(previous + digest) }

        fileprivate func writeAnchors(to writer: inout ByteWriter) {
            writer.list(anchors.sorted { $0.key.lexicographicallyPrecedes($1.key) }) { writer, pair in
                writer.bytes(pair.key)
                writer.bytes(pair.value)
            }
        }
    }

    var storageKey: StorageKey
    var entries: [Entry] = []
    var access: Access?
    /// The state that the chip was last seen in, and the state that it was about to be moved to.
    var states: [State] = []
    /// The bindings that are made and not destroyed.
    var bindings: [[UInt8]] = []
    /// Whether a destroyed binding has yet to be removed from the anchor in the chip.
    var needsAnchorUpdate = false

    var isEmpty: Bool { bindings.isEmpty && entries.isEmpty }

    mutating func add(_ binding: [UInt8]) { if !bindings.contains(binding) { bindings.append(binding) } }

    mutating func remove(_ binding: [UInt8]) {
        bindings.removeAll { $0 == binding }
        release(of: binding)
        if bindings.isEmpty { releaseAnchor() } else { needsAnchorUpdate = true }
    }

    /// Marks a binding's indices as unwanted, except those whose numbers are in `kept`.
    mutating func release(of binding: [UInt8], keeping kept: [UInt32] = []) {
        for position in entries.indices where entries[position].binding == binding {
            if !kept.contains(entries[position].index.number) { entries[position].isWanted = false }
        }
    }

    mutating func releaseAnchor() {
        release(of: [])
        access = nil
        states = []
    }
}

extension Ledger {
    init(from reader: inout ByteReader) throws {
        func index(_ reader: inout ByteReader) throws -> Index {
            Index(number: UInt32(try reader.u32()), policy: try reader.bytes())
        }
        storageKey = try StorageKey(from: &reader)
        entries = try reader.list { Entry(index: try index(&$0), binding: try $0.bytes(), isWanted: try $0.flag()) }
        access = try reader.optional {
            Access(index: try index(&$0), description: try $0.bytes(), secret: try $0.bytes())
        }
        states = try reader.list { reader in
            State(
                previous: try reader.bytes(),
                anchors: Dictionary(try reader.list { (try $0.bytes(), try $0.bytes()) }) { first, _ in first })
        }
        bindings = try reader.list { try $0.bytes() }
        needsAnchorUpdate = try reader.flag()
    }

    func write(to writer: inout ByteWriter) {
        func write(_ index: Index, to writer: inout ByteWriter) {
            writer.u32(Int(index.number))
            writer.bytes(index.policy)
        }
        storageKey.write(to: &writer)
        writer.list(entries) { writer, entry in
            write(entry.index, to: &writer)
            writer.bytes(entry.binding)
            writer.flag(entry.isWanted)
        }
        writer.optional(access) { writer, access in
            write(access.index, to: &writer)
            writer.bytes(access.description)
            writer.bytes(access.secret)
        }
        writer.list(states) { writer, state in
            writer.bytes(state.previous)
            state.writeAnchors(to: &writer)
        }
        writer.list(bindings) { $0.bytes($1) }
        writer.flag(needsAnchorUpdate)
    }
}
