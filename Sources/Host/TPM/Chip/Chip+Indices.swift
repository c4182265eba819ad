import CMortiseTSS
import MortiseEngine

/// An NV index that Mortise defines.
struct Index: Equatable {
    /// A small part of the range that the TCG's registry of handles leaves to the chip's owner.
    static let numbers: ClosedRange<UInt32> = 0x018d_0000...0x018d_ffff

    var number = UInt32.random(in: numbers)
    /// The policy digest. It is unique, so it tells this index from another that later gets the same number.
    var policy: [UInt8]

    func area(_ attributes: IndexAttributes, size: Int) -> TPMS_NV_PUBLIC {
        TPMS_NV_PUBLIC(
            nvIndex: number, nameAlg: Algorithm.sha256, attributes: attributes.union(.noDA).rawValue,
            authPolicy: TPM2B_DIGEST(policy), dataSize: UInt16(size))
    }
}

extension Chip {
    /// Defines an index. Returns nil if its number is taken.
    func define(_ index: Index, _ attributes: IndexAttributes, size: Int, secret: Secret) throws -> Handle? {
        let area = index.area(attributes, size: size)
        var info = TPM2B_NV_PUBLIC(size: 0, nvPublic: area)
        var handle = Handle.nothing
        return try nilIfFails(.nvDefined) {
            try asOwner {
                try run(.secretIn) {
                    tss.NV_DefineSpace(esys, .owner, $0, .nothing, .nothing, arena.buffer(secret), &info, &handle)
                }
            }
            try authorize(handle, with: secret)
            return handle
        }
    }

    /// Defines an index with no data and no secret, which needs no session. Returns false if its number is taken.
    func defineEmpty(_ index: Index) throws -> Bool {
        var info = TPM2B_NV_PUBLIC(size: 0, nvPublic: index.area([.authRead, .authWrite], size: 8))
        return try nilIfFails(.nvDefined) {
            try check(
                tss.NV_DefineSpace(esys, .owner, .password, .nothing, .nothing, nil, &info, arena.hold(Handle.nothing)))
        } != nil
    }

    /// Removes an index, unless it is already gone or a different index now has its number.
    func undefine(_ index: Index) throws {
        guard let handle = try findIndex(index.number) else { return }
        let area = arena.output(TPM2B_NV_PUBLIC.self)
        try check(tss.NV_ReadPublic(esys, handle, .nothing, .nothing, .nothing, area.slot, nil))
        guard try area.value.nvPublic.authPolicy.bytes == index.policy else { return }
        try asOwner { try check(tss.NV_UndefineSpace(esys, .owner, handle, .password, .nothing, .nothing)) }
    }

    /// Returns nil only if the index is really gone. A disabled hierarchy would hide it too, so that throws instead.
    func findIndex(_ number: UInt32) throws -> Handle? {
        if let handle = try find(number) { return handle }
        try checkEnabled()
        return try find(number)
    }

    func read(_ index: Handle, count: Int, as reader: Handle, endsSession: Bool) throws -> [UInt8] {
        let data = arena.output(TPM2B_MAX_NV_BUFFER.self)
        try run(.secretOut, ends: endsSession) {
            tss.NV_Read(esys, reader, index, $0, .nothing, .nothing, UInt16(count), 0, data.slot)
        }
        let bytes = try data.value.bytes
        guard bytes.count == count else { throw ByteReader.malformed }
        return bytes
    }

    /// Writes to an index, and ends the policy session.
    func write(_ bytes: [UInt8], to index: Handle, under policy: Handle) throws {
        try run(in: policy, .secretIn, ends: true) {
            tss.NV_Write(esys, index, index, $0, .nothing, .nothing, arena.buffer(bytes), 0)
        }
    }

    func extend(_ index: Handle, by digest: Secret, endsSession: Bool) throws {
        try run(.secretIn, ends: endsSession) {
            tss.NV_Extend(esys, index, index, $0, .nothing, .nothing, arena.buffer(digest))
        }
    }
}
