import MortiseEngine

/// A guessable factor's device state: an HMAC key that only the chip can use and, for a quick factor, its retry limit.
struct FactorKey {
    struct Limit {
        var number: UInt32
        /// The index's name after it was written. The key's policy includes the same name.
        var name: [UInt8]
    }

    private static let attributes: IndexAttributes = [.pinFailType, .policyWrite, .ownerRead, .authRead]
    /// The index holds two 32-bit numbers: the count of failed tries, and their limit.
    private static let counterBytes = 8

    var key: Blob
    var limit: Limit?

    /// Creates a key with no retry limit. Each guess still needs the chip.
    init(in chip: Chip) throws { key = try chip.createKey(.unlimitedHMAC) }

    /// Creates a key that the chip disables for good after `tries` wrong guesses in a row.
    ///
    /// The key works only with the secret of an NV index, whose failed tries the chip counts. Writing the limit takes a
    /// signature by a key that is then discarded, so not even the chip's owner can write it again. Redefining the index
    /// does not help either, since it has a different name until it is written.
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
        // Chips that follow revision 1.16 of the specification may reject this index type's bits as reserved.
        let defined = try nilIfFails(.attributes, .reservedBits) {
            try resources.define(
                Self.attributes, size: Self.counterBytes, policy: chip.digest(of: writing), secret: secret, for: binding
            )
        }
        guard let (index, handle) = defined else { throw TPMError.noRetryLimit }
        try chip.write(ByteWriter.bytes { for number in [0, tries] { $0.u32(number) } }, to: handle, under: writing)

        let opening = try chip.startSession(.policy)
        // If a try can be spared, test that the chip counts a wrong secret. The right one then resets the count.
        if tries > 1 {
            try chip.authorize(handle, with: .random())
            guard try nilIfFails(.badAuth, body: { try chip.prove(secretOf: handle, in: opening) }) == nil,
                try Self.triesLeft(of: handle, in: chip) == tries - 1
            else { throw TPMError.noRetryLimit }
            try chip.authorize(handle, with: secret)
        }
        try chip.prove(secretOf: handle, in: opening)
        key = try chip.createKey(.limitedHMAC, policy: chip.digest(of: opening))
        limit = Limit(number: index.number, name: try chip.name(of: handle))
        try resources.keep(index)
    }

    /// Has the chip compute the HMAC of a guess. `isPending` is true while the chip may count it but has not answered.
    func bind(_ stretched: Secret, through chip: Chip, isPending: inout Bool) throws -> Secret {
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
        } catch TPMError.busy {
            isPending = false
            throw TPMError.busy
        }
        isPending = false
        return try chip.hmac(of: message, under: chip.loadKey(key, endsSession: true), policy: policy)
    }

    /// Only the owner can read the count without the secret, so this fails where the owner has a password.
    private static func triesLeft(of index: Handle, in chip: Chip) throws -> Int {
        let counter = try chip.read(index, count: counterBytes, as: .owner, endsSession: true)
        return max(0, Int(counter.number(at: 4)) - Int(counter.number(at: 0)))
    }

    init(state: [UInt8]) throws {
        self = try ByteReader.decode(Secret(copying: state), FactorKey.init(from:))
    }

    private init(from reader: inout ByteReader) throws {
        key = try Blob(from: &reader)
        limit = try reader.optional { Limit(number: UInt32(try $0.u32()), name: try $0.bytes()) }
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
