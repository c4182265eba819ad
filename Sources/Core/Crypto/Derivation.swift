import CMortiseSodium

extension Purpose {
    /// The one derivation: BLAKE2b-256 of this label and then `inputs`, each with its length.
    package func derive(_ inputs: Secret...) -> Secret { derive(inputs) }

    /// The same derivation, for a result that is not secret.
    package func digest(_ inputs: Secret...) -> [UInt8] { derive(inputs).withExposedBytes { Array($0) } }

    /// The digest of a key and a name, which copies neither to the heap.
    package func digest(_ key: some SymmetricKey, of name: [UInt8]) -> [UInt8] {
        var digest = [UInt8](repeating: 0, count: keyBytes)
        digest.withUnsafeMutableBytes { digest in
            hash(into: digest) { writer in
                writer.u32(keyBytes)
                key.withExposedBytes { writer.append($0) }
                writer.bytes(name)
            }
        }
        return digest
    }

    private func derive(_ inputs: [Secret]) -> Secret {
        Secret(capacity: keyBytes) { digest in
            hash(into: digest) { for input in inputs { $0.secret(input) } }
            return keyBytes
        }
    }

    private func hash(into digest: UnsafeMutableRawBufferPointer, _ writeInputs: (inout ByteWriter) -> Void) {
        startSodium()
        ByteWriter.lend {
            write(algorithm: "BLAKE2b-256", to: &$0)
            writeInputs(&$0)
        } to: {
            _ = crypto_generichash(digest.start, keyBytes, $0.start, UInt64($0.count), nil, 0)
        }
    }
}
