/// Splits a key so that all of the parts are needed: fewer say nothing about it.
package enum Shares {
    package static func split(_ key: Secret, into count: Int) -> [Secret] {
        let random = (1..<count).map { _ in Secret.random(count: keyBytes) }
        return random + [combine(random + [key])]
    }

    /// Exclusive or. A single share is the key itself.
    package static func combine(_ shares: [Secret]) -> Secret {
        Secret(capacity: keyBytes) { sum in
            for share in shares {
                share.withExposedBytes { for (index, byte) in zip(sum.indices, $0) { sum[index] ^= byte } }
            }
            return keyBytes
        }
    }
}
