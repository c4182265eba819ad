import CMortiseSodium
import MortiseEngine

/// A small file that ends in its own SHA-256, so that a damaged file is not mistaken for a changed chip.
struct CheckedFile {
    private static let limit = 16 << 20

    let path: String

    /// Nil if there is no file. Throws `ByteReader.malformed` if it is damaged.
    func read<Value>(_ decode: (inout ByteReader) throws -> Value) throws -> Value? {
        guard let bytes = try Files.read(path, upTo: Self.limit)?.withExposedBytes({ Array($0) }) else { return nil }
        let body = Array(bytes.dropLast(Algorithm.digestBytes))
        guard bytes == body + sha256(body) else { throw ByteReader.malformed }
        return try ByteReader.decode(Secret(copying: body), decode)
    }

    func write(_ encode: (inout ByteWriter) -> Void) throws {
        let body = ByteWriter.bytes(encode)
        try Files.makeFolder(Files.parent(of: path))
        try Files.replace(path, with: Secret(copying: body + sha256(body)))
    }

    /// Removes the file, and any temporary file that a crash left behind.
    func remove() throws { for file in [path, path + ".new"] { try Files.remove(file) } }
}

/// SHA-256, which is the digest that the chip uses. Use it only for data that is not secret.
func sha256(_ bytes: [UInt8]) -> [UInt8] {
    var digest = [UInt8](repeating: 0, count: Algorithm.digestBytes)
    crypto_hash_sha256(&digest, bytes, UInt64(bytes.count))
    return digest
}
