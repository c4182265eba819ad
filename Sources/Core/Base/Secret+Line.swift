extension Secret {
    /// Two lower-case hexadecimal digits for each byte, and a line ending.
    package var hexLine: Secret {
        ByteWriter.secret { writer in
            withExposedBytes { bytes in
                for byte in bytes {
                    writer.u8(byte.hexDigits.high)
                    writer.u8(byte.hexDigits.low)
                }
            }
            writer.u8(.lineFeed)
        }
    }

    /// One line without the LF or CRLF that ends it, as `echo` adds one. Any other value comes back as it is.
    ///
    /// No form, login prompt or variable wants that ending, while a key of several lines needs its last one.
    package var withoutLineEnding: Secret {
        withExposedBytes { bytes in
            let line = bytes.prefix { $0 != UInt8(ascii: "\n") && $0 != UInt8(ascii: "\r") }
            let ending = bytes.dropFirst(line.count)
            let isOneLine = ending.elementsEqual("\n".utf8) || ending.elementsEqual("\r\n".utf8)
            return isOneLine ? Secret(copying: line) : self
        }
    }

    /// Whether it has no byte but those of 0 to 9.
    public var isAllDigits: Bool { withExposedBytes { $0.allSatisfy { UInt8(ascii: "0")...UInt8(ascii: "9") ~= $0 } } }
}
