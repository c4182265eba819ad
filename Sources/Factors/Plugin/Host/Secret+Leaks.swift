import MortiseEngine
@_spi(System) import MortiseSystem

extension Secret {
    /// Whether `text` contains this secret, or 16 consecutive bytes of it, as raw bytes, hexadecimal or base64.
    func appears(in text: Secret) -> Bool {
        // Anything shorter would match by chance.
        guard count >= 4, text.count >= 4 else { return false }
        let width = min(count, 16)
        return withExposedBytes { bytes in
            // Pieces at offsets 0, 1 and 2 cover each of base64's three alignments.
            let starts = Set([0, 1, 2, count - width] + stride(from: 0, to: min(count, 256), by: 8))
            return starts.filter { $0 + width <= count }.contains { start in
                let piece = Secret(copying: bytes[start..<start + width])
                return piece.encodings.contains { spelling in
                    spelling.withExposedBytes { needle in text.withExposedBytes { $0.holds(needle) } }
                }
            }
        }
    }

    /// This text with asterisks over anything that looks like a key: 32 bytes or more in base64 or hexadecimal.
    ///
    /// A plugin may print its secret in an operation that does not return it, where the host has nothing to match.
    var masked: Secret {
        let digits = UInt8(0x30)...0x39
        let upper = UInt8(0x41)...0x5a
        let lower = UInt8(0x61)...0x7a
        return Secret(capacity: count) { result in
            withExposedBytes { result.copyMemory(from: $0) }
            let runs = result.split { byte in
                ![digits, upper, lower].contains { $0 ~= byte } && !"+/".utf8.contains(byte)
            }
            for run in runs
            where run.count >= 43 && [digits, upper, lower].count(where: { sort in run.contains { sort ~= $0 } }) >= 2 {
                for index in run.indices { result[index] = UInt8(ascii: "*") }
            }
            return count
        }
    }

    private var encodings: [Secret] {
        // The last base64 group is left out, since it depends on the bytes that follow.
        let base64 = encodedWord.withExposedBytes { Secret(copying: $0.prefix(count / 3 * 4)) }
        let urlSafe = base64.mapped {
            $0 == UInt8(ascii: "+") ? UInt8(ascii: "-") : $0 == UInt8(ascii: "/") ? UInt8(ascii: "_") : $0
        }
        return [self, base64, urlSafe, hex, hex.mapped { $0 >= UInt8(ascii: "a") ? $0 - 0x20 : $0 }]
    }

    private func mapped(_ transform: (UInt8) -> UInt8) -> Secret {
        Secret(capacity: count) { result in
            withExposedBytes { bytes in for (index, byte) in bytes.enumerated() { result[index] = transform(byte) } }
            return count
        }
    }

    /// The lower-case hexadecimal encoding, in wiped memory.
    var hex: Secret {
        Secret(capacity: 2 * count) { result in
            withExposedBytes { bytes in
                for (index, byte) in bytes.enumerated() {
                    result[2 * index] = byte.hexDigits.high
                    result[2 * index + 1] = byte.hexDigits.low
                }
            }
            return result.count
        }
    }
}

extension UnsafeRawBufferPointer {
    fileprivate func holds(_ needle: UnsafeRawBufferPointer) -> Bool {
        indices.contains { self[$0...].starts(with: needle) }
    }
}
