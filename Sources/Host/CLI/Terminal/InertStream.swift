import MortiseBase

/// Escapes a stream of bytes for a terminal, without breaking a character that spans two pieces.
struct InertStream {
    private var held = Secret(copying: [])
    private var isAtLineStart = true

    mutating func next(_ piece: UnsafeRawBufferPointer) -> Secret {
        let joined = ByteWriter.secret { writer in
            writer.append(held)
            writer.append(piece)
        }
        return joined.withExposedBytes { bytes in
            // A character has at most four bytes, so one that is not yet whole starts among the last three.
            let cut = bytes.indices.suffix(3).last { bytes[$0] >= 0xc0 } ?? bytes.count
            held = Secret(copying: bytes[cut...])
            isAtLineStart = bytes.last.map { $0 == 10 } ?? isAtLineStart
            return Secret(copying: bytes[..<cut]).inert(keeping: ["\n", "\t"])
        }
    }

    /// What was held back, and the end of the last line.
    var rest: Secret {
        ByteWriter.secret { writer in
            writer.append(held.inert(keeping: ["\n", "\t"]))
            if !isAtLineStart { writer.append("\n") }
        }
    }
}
