import CMortiseSodium

extension Secret {
    /// Compares in constant time.
    public func matches(_ other: Secret) -> Bool {
        count == other.count
            && withExposedBytes { one in other.withExposedBytes { sodium_memcmp(one.start, $0.start, count) == 0 } }
    }

    /// The standard base64 encoding, made in constant time and in wiped memory.
    package var base64: Secret {
        let capacity = sodium_base64_encoded_len(count, sodium_base64_VARIANT_ORIGINAL)
        return Secret(capacity: capacity) { text in
            withExposedBytes { bytes in
                text.start.withMemoryRebound(to: CChar.self, capacity: capacity) {
                    _ = sodium_bin2base64($0, capacity, bytes.start, count, sodium_base64_VARIANT_ORIGINAL)
                }
            }
            return capacity - 1
        }
    }
}
