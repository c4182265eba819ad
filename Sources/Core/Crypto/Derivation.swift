import CSodium

extension Purpose {
    /// The one derivation: BLAKE2b-256 of this label and then `inputs`, each with its length.
    package func derive(_ inputs: Secret...) -> Secret { derive(inputs) }

    /// The same, where the result is no secret.
    func digest(_ inputs: Secret...) -> [UInt8] { derive(inputs).withExposedBytes { Array($0) } }

    private func derive(_ inputs: [Secret]) -> Secret {
        startSodium()
        let message = ByteWriter.secret { writer in
            write(algorithm: "BLAKE2b-256", to: &writer)
            for input in inputs { writer.secret(input) }
        }
        return Secret(capacity: keyBytes) { digest in
            message.withExposedBytes {
                _ = crypto_generichash(digest.start, keyBytes, $0.start, UInt64($0.count), nil, 0)
            }
            return keyBytes
        }
    }
}

extension Secret {
    /// Compares in constant time.
    package func matches(_ other: Secret) -> Bool {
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
