import CMortiseSodium

/// Starts libsodium, which picks its fastest code for this processor. Later calls cost nothing.
package func startSodium() { precondition(sodiumStatus >= 0, "libsodium has no source of randomness") }

private let sodiumStatus = sodium_init()

extension Secret {
    /// Makes a secret from the system's random number generator.
    public static func random(count: Int = 32) -> Secret {
        startSodium()
        return Secret(capacity: count) { buffer in
            randombytes_buf(buffer.start, count)
            return count
        }
    }
}

extension [UInt8] {
    /// Random bytes that are not secret: an identifier, a salt or a nonce.
    package static func random(count: Int) -> [UInt8] {
        startSodium()
        var bytes = [UInt8](repeating: 0, count: count)
        randombytes_buf(&bytes, count)
        return bytes
    }
}
