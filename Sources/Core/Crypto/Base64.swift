import CMortiseSodium

/// Padded standard base64, in constant time and in wiped memory.
@_spi(System) public enum Base64 {
    /// Encodes `bytes`.
    public static func encode(_ bytes: Secret) -> Secret { bytes.base64 }

    /// Returns nil if `text` is not valid.
    public static func decode(_ text: Secret) -> Secret? {
        // libsodium 1.0.18 takes every byte beyond ASCII for a slash.
        guard text.withExposedBytes({ $0.allSatisfy { $0 < 0x80 } }) else { return nil }
        var status: Int32 = -1
        let bytes = Secret(capacity: text.count) { bytes in
            var count = 0
            status = text.withExposedBytes {
                let input = UnsafeRawPointer($0.start).assumingMemoryBound(to: CChar.self)
                return sodium_base642bin(
                    bytes.start, bytes.count, input, $0.count, nil, &count, nil, sodium_base64_VARIANT_ORIGINAL)
            }
            return count
        }
        return status == 0 ? bytes : nil
    }
}
