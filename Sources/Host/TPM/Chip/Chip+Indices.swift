import CMortiseTSS
import MortiseEngine

/// An NV index that Mortise defines.
struct Index: Equatable {
    /// A small part of the range that the TCG's registry of handles leaves to the chip's owner.
    static let numbers: ClosedRange<UInt32> = 0x018d_0000...0x018d_ffff

    var number = UInt32.random(in: numbers)
    /// No two have the same, so it tells this index from another that is later given its number.
    var policy: [UInt8]

    func area(_ attributes: IndexAttributes, size: Int) -> TPMS_NV_PUBLIC {
        TPMS_NV_PUBLIC(
            nvIndex: number, nameAlg: Algorithm.sha256, attributes: attributes.union(.noDA).rawValue,
            authPolicy: TPM2B_DIGEST(policy), dataSize: UInt16(size))
    }
}

extension Chip {
    /// Nil if the number is taken.
    func define(_ index: Index, _ attributes: IndexAttributes, size: Int, secret: Secret) throws -> Handle? {
        let area = index.area(attributes, size: size)
        var info = TPM2B_NV_PUBLIC(size: 0, nvPublic: area)
        var handle = Handle.nothing
        return try unless(.nvDefined) {
            try asOwner {
                try run(.secretIn) {
                    tss.NV_DefineSpace(esys, .owner, $0, .nothing, .nothing, arena.buffer(secret), &info, &handle)
                }
            }
            try authorize(handle, with: secret)
            return handle
        }
    }

    /// Defines an index that holds nothing and has no secret, which takes no session. False if the number is taken.
    func defineEmpty(_ index: Index) throws -> Bool {
        var info = TPM2B_NV_PUBLIC(size: 0, nvPublic: index.area([.authRead, .authWrite], size: 8))
        return try unless(.nvDefined) {
            try check(
                tss.NV_DefineSpace(esys, .owner, .password, .nothing, .nothing, nil, &info, arena.hold(Handle.nothing)))
        } != nil
    }

    /// Removes an index, unless it is gone already or another has its number.
    func undefine(_ index: Index) throws {
        guard let handle = try findIndex(index.number) else { return }
        let area = arena.output(TPM2B_NV_PUBLIC.self)
        try check(tss.NV_ReadPublic(esys, handle, .nothing, .nothing, .nothing, area.slot, nil))
        guard try area.value.nvPublic.authPolicy.bytes == index.policy else { return }
        try asOwner { try check(tss.NV_UndefineSpace(esys, .owner, handle, .password, .nothing, .nothing)) }
    }

    /// Nil only if it is really gone. A disabled hierarchy hides an index too.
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

    /// It ends the policy session.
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
