import MortiseCore

extension Secret {
    /// Encoded for any part of a URL or a form.
    var percentEncoded: Secret {
        ByteWriter.secret { writer in
            withExposedBytes { bytes in
                for byte in bytes {
                    switch Unicode.Scalar(byte) {
                    case "A"..."Z", "a"..."z", "0"..."9", "-", ".", "_", "~": writer.u8(byte)
                    default: writer.append("%" + [byte].hex.uppercased())
                    }
                }
            }
        }
    }
}
