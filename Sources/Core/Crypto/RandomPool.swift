import CMortiseSodium

/// A buffer of random bytes, since a system call for each nonce costs more than the encryption.
///
/// One thread uses it for one transaction, so no later `fork` can copy it. No byte is given out twice.
package final class RandomPool {
    private static let largest = 4096

    private var pool: Secret?
    private var used = 0

    package init() {}

    package func fill(_ buffer: UnsafeMutableRawBufferPointer) {
        if used + buffer.count > pool?.count ?? 0 {
            pool = Self.draw(max(buffer.count, min(2 * (pool?.count ?? 128), Self.largest)))
            used = 0
        }
        pool?.withExposedBytes { buffer.start.update(from: $0.start + used, count: buffer.count) }
        used += buffer.count
    }

    /// libsodium's ChaCha20 on a new seed from the system, whose own generator is several times slower.
    private static func draw(_ count: Int) -> Secret {
        Secret(capacity: count) { pool in
            Secret.random(count: randombytes_seedbytes()).withExposedBytes {
                randombytes_buf_deterministic(pool.start, count, $0.start)
            }
            return count
        }
    }

    package func secret(count: Int) -> Secret {
        Secret(capacity: count) { secret in
            fill(secret)
            return count
        }
    }

    /// Random bytes that are not secret.
    package func bytes(count: Int) -> [UInt8] {
        var bytes = [UInt8](repeating: 0, count: count)
        bytes.withUnsafeMutableBytes(fill)
        return bytes
    }
}
