import MortiseEngine

/// A guessable factor's device state: a key that only the chip can use, and for a quick factor its retry limit.
struct Gate {
    struct Limit {
        var number: UInt32
        /// The index's name once it was written, which the key's policy holds too.
        var name: [UInt8]
    }

    private static let attributes: IndexAttributes = [.pinFailType, .policyWrite, .ownerRead, .authRead]
    /// The count of misses, and their limit.
    private static let counterBytes = 8

    var key: Blob
    var limit: Limit?

    /// A gate that takes any number of guesses, each of which needs the chip.
    init(in chip: Chip) throws { key = try chip.createKey(.openHMAC) }

    /// A gate that the chip closes for good after `tries` misses in a row.
    ///
    /// The key works only with the secret of an index, whose misses the chip counts. The limit is written under a
    /// signature by a key that is then discarded, so not even the chip's owner can write it again; and an index that
    /// is defined anew has another name until it is written.
    init(for stretched: Secret, tries: Int, under binding: [UInt8], in resources: ChipResources) throws {
        let chip = resources.chip
        let signerSecret = Secret.random()
        let signer = try chip.loadKey(chip.createKey(.signer, secret: signerSecret))
        try chip.authorize(signer, with: signerSecret)
        let writing = try chip.startSession(.policy)
        try chip.prove(signatureBy: signer, in: writing)
        try chip.flush(signer)
        try chip.restrict(writing, toCommand: nvWriteCommand)

        let secret = Purpose.gateSecret.derive(stretched)
        // Chips of specification 1.16 may take the bits of this type of index for reserved ones.
        let defined = try unless(.attributes, .reservedBits) {
            try resources.define(
                Self.attributes, size: Self.counterBytes, policy: chip.digest(of: writing), secret: secret, for: binding
            )
        }
        guard let (index, handle) = defined else { throw Fault.noRetryLimit }
        try chip.write(ByteWriter.bytes { for number in [0, tries] { $0.u32(number) } }, to: handle, under: writing)

        let opening = try chip.startSession(.policy)
        // A self-test, where there is a try to spare: a miss must be counted. The right secret then clears it.
        if tries > 1 {
            try chip.authorize(handle, with: .random())
            guard try unless(.badAuth, body: { try chip.prove(secretOf: handle, in: opening) }) == nil,
                try Self.triesLeft(of: handle, in: chip) == tries - 1
            else { throw Fault.noRetryLimit }
            try chip.authorize(handle, with: secret)
        }
        try chip.prove(secretOf: handle, in: opening)
        key = try chip.createKey(.gatedHMAC, policy: chip.digest(of: opening))
        limit = Limit(number: index.number, name: try chip.name(of: handle))
        try resources.keep(index)
    }

    /// What only this chip can make of a guess. `isPending` is set while the chip may count it and has not answered.
    func pass(_ stretched: Secret, through chip: Chip, isPending: inout Bool) throws -> Secret {
        let message = Purpose.gateMessage.derive(stretched)
        guard let limit else { return try chip.hmac(of: message, under: chip.loadKey(key)) }

        guard let index = try chip.findIndex(limit.number), try chip.name(of: index) == limit.name else {
            throw DeviceKeyError.exhausted
        }
        try chip.authorize(index, with: Purpose.gateSecret.derive(stretched))
        let policy = try chip.startSession(.policy)
        try chip.hmacSession()
        isPending = true
        do { try chip.prove(secretOf: index, in: policy) } catch let code as ResponseCode {
            isPending = false
            switch code.reason {
            case .badAuth: throw DeviceKeyError.wrong(triesLeft: try? Self.triesLeft(of: index, in: chip))
            case .authUnavailable: throw DeviceKeyError.exhausted
            default: throw code
            }
        } catch Fault.busy {
            isPending = false
            throw Fault.busy
        }
        isPending = false
        return try chip.hmac(of: message, under: chip.loadKey(key, endsSession: true), policy: policy)
    }

    /// Only the owner can read the count without the secret, so this fails where the owner has a password.
    private static func triesLeft(of index: Handle, in chip: Chip) throws -> Int {
        let counter = try chip.read(index, count: counterBytes, as: .owner, endsSession: true)
        return max(0, Int(counter.number(at: 4)) - Int(counter.number(at: 0)))
    }
}

extension Gate {
    init(state: [UInt8]) throws {
        (key, limit) = try ByteReader.decode(Secret(copying: state)) { reader in
            (try Blob(from: &reader), try reader.optional { Limit(number: UInt32(try $0.u32()), name: try $0.bytes()) })
        }
    }

    var state: [UInt8] {
        ByteWriter.bytes { writer in
            key.write(to: &writer)
            writer.optional(limit) { writer, limit in
                writer.u32(Int(limit.number))
                writer.bytes(limit.name)
            }
        }
    }
}
