import MortiseEngine

extension Secret {
    /// Whether `text` shows this secret, or 16 bytes running of it: as it is, in hexadecimal or in base64.
    func shows(in text: Secret) -> Bool {
        // Anything shorter turns up by chance.
        guard count >= 4, text.count >= 4 else { return false }
        let width = min(count, 16)
        return withExposedBytes { bytes in
            // Three pieces in a row meet base64 at each of its alignments.
            let starts = Set([0, 1, 2, count - width] + stride(from: 0, to: min(count, 256), by: 8))
            return starts.filter { $0 + width <= count }.contains { start in
                let piece = Secret(copying: bytes[start..<start + width])
                return piece.spellings.contains { spelling in
                    spelling.withExposedBytes { needle in text.withExposedBytes { $0.holds(needle) } }
                }
            }
        }
    }

    /// The same text with stars for whatever looks like a key: 32 bytes or more in base64 or hexadecimal.
    ///
    /// A plugin may print its secret in an operation that does not give it, where the host cannot know it.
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

    private var spellings: [Secret] {
        // Without the last group, which depends on what follows.
        let base64 = encodedWord.withExposedBytes { Secret(copying: $0.prefix(count / 3 * 4)) }
        let urlSafe = base64.mapped {
            $0 == UInt8(ascii: "+") ? UInt8(ascii: "-") : $0 == UInt8(ascii: "/") ? UInt8(ascii: "_") : $0
        }
        return [self, base64, urlSafe, hex(Array("0123456789abcdef".utf8)), hex(Array("0123456789ABCDEF".utf8))]
    }

    private func mapped(_ transform: (UInt8) -> UInt8) -> Secret {
        Secret(capacity: count) { result in
            withExposedBytes { bytes in for (index, byte) in bytes.enumerated() { result[index] = transform(byte) } }
            return count
        }
    }

    private func hex(_ digits: [UInt8]) -> Secret {
        Secret(capacity: 2 * count) { result in
            withExposedBytes { bytes in
                for index in result.indices {
                    result[index] = digits[Int(bytes[index / 2] >> (index % 2 == 0 ? 4 : 0) & 15)]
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
