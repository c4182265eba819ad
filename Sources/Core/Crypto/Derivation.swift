import CMortiseSodium

extension Purpose {
    /// The one derivation: BLAKE2b-256 of this label and then `inputs`, each with its length.
    package func derive(_ inputs: Secret...) -> Secret { derive(inputs) }

    /// The same derivation, for a result that is not secret.
    package func digest(_ inputs: Secret...) -> [UInt8] { derive(inputs).withExposedBytes { Array($0) } }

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
