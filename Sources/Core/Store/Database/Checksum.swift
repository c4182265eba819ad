import CMortiseXXHash

/// An XXH3 checksum of ciphertext, which detects accidental damage while the vault is locked.
///
/// It has no key, so it says nothing about tampering. Decryption still authenticates every byte.
final class Checksum {
    /// Stored in place of the checksum of something that is known to be damaged.
    static let ofDamaged: Int64 = 0

    private let state = XXH3_createState()

    init() { XXH3_64bits_reset(state) }

    deinit { XXH3_freeState(state) }

    func add(_ bytes: UnsafeRawBufferPointer) { XXH3_64bits_update(state, bytes.baseAddress, bytes.count) }

    var value: Int64 { Int64(bitPattern: XXH3_64bits_digest(state)) }

    /// The checksum of `bytes`, seeded with the checksum of the parts before them.
    static func chain(_ bytes: UnsafeRawBufferPointer, after previous: Int64) -> Int64 {
        Int64(bitPattern: XXH3_64bits_withSeed(bytes.baseAddress, bytes.count, UInt64(bitPattern: previous)))
    }

    /// The checksum of a record's sealed head and its sealed values.
    static func ofRecord(_ id: Int64, head: [UInt8], values: [[UInt8]]) -> Int64 {
        values.reduce(of(head, after: id)) { of($1, after: $0) }
    }

    /// Returns ``ofDamaged`` if the file cannot be read to its end.
    static func ofFile(_ path: String) -> Int64 {
        let checksum = Checksum()
        return (try? Descriptor(path: path).forEachBlock(checksum.add)) == true ? checksum.value : ofDamaged
    }

    static func of(_ bytes: [UInt8], after previous: Int64) -> Int64 {
        bytes.withUnsafeBytes { chain($0, after: previous) }
    }
}
