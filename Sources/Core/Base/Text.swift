extension UnsafeRawBufferPointer {
    /// Walks UTF-8 without making a `String` of it. A run of invalid bytes comes with a nil scalar.
    package func forEachScalar(_ body: (Unicode.Scalar?, UnsafeRawBufferPointer) -> Void) {
        var parser = UTF8.ForwardParser()
        var iterator = makeIterator()
        var offset = 0
        while true {
            let scalar: Unicode.Scalar?
            let length: Int
            switch parser.parseScalar(from: &iterator) {
            case .valid(let encoded):
                scalar = UTF8.decode(encoded)
                length = encoded.count
            case .error(let count):
                scalar = nil
                length = count
            case .emptyInput: return
            }
            body(scalar, part(offset..<offset + length))
            offset += length
        }
    }
}

extension Unicode.Scalar {
    package var isControl: Bool { value < 0x20 || 0x7f...0x9f ~= value }

    /// Whether a terminal would obey it rather than show it: controls, line separators, direction overrides.
    package var steersTerminal: Bool { isControl || 0x2028...0x202e ~= value || 0x2066...0x2069 ~= value }
}

extension Secret {
    package var isUTF8: Bool {
        var valid = true
        withExposedBytes { $0.forEachScalar { scalar, _ in valid = valid && scalar != nil } }
        return valid
    }

    /// The same text with `\xNN` for each byte that is invalid or would steer a terminal, those in `kept` aside.
    package func inert(keeping kept: [Unicode.Scalar] = []) -> Secret {
        ByteWriter.secret { writer in
            withExposedBytes {
                $0.forEachScalar { scalar, bytes in
                    if let scalar, !scalar.steersTerminal || kept.contains(scalar) { return writer.append(bytes) }
                    for byte in bytes { writer.append("\\x" + [byte].hex) }
                }
            }
        }
    }

    /// A text file's contents as UTF-8 with no byte order mark, though it was saved with one, or as UTF-16.
    package var savedText: Secret {
        withExposedBytes { bytes in
            if bytes.starts(with: [0xef, 0xbb, 0xbf]) { return Secret(copying: bytes.dropFirst(3)) }
            let isBigEndian = bytes.starts(with: [0xfe, 0xff])
            guard isBigEndian || bytes.starts(with: [0xff, 0xfe]), count.isMultiple(of: 2) else { return self }
            let units = stride(from: 2, to: count, by: 2).lazy.map { offset in
                let unit = bytes.loadUnaligned(fromByteOffset: offset, as: UInt16.self)
                return isBigEndian ? UInt16(bigEndian: unit) : UInt16(littleEndian: unit)
            }
            var writer = ByteWriter()
            let failed = transcode(units.makeIterator(), from: UTF16.self, to: UTF8.self, stoppingOnError: true) {
                writer.u8($0)
            }
            return failed ? self : writer.written
        }
    }
}

extension String {
    /// The same text on one line, unable to steer a terminal or forge a line of a log.
    package var inert: String {
        Secret(copying: utf8).inert().withExposedBytes { String(decoding: $0, as: UTF8.self) }
    }

    /// The text in quotation marks, shortened to suit a message.
    package var quoted: String {
        "\"" + (unicodeScalars.count > 80 ? String(unicodeScalars.prefix(79)) + "…" : self) + "\""
    }
}

extension Int {
    /// "1 record", "2 records".
    package func counting(_ noun: String, plural: String? = nil) -> String {
        "\(self) \(self == 1 ? noun : plural ?? noun + "s")"
    }

    /// This many seconds in words, rounded up: "40 seconds", "5 minutes".
    package var asTimeSpan: String {
        if self < 120 { return counting("second") }
        if self < 7200 { return ((self + 59) / 60).counting("minute") }
        return self <= 72 * 3600 ? ((self + 3599) / 3600).counting("hour") : ((self + 86399) / 86400).counting("day")
    }
}

extension Int {
    /// This many bytes, formatted for a person: "17 B", "1.5 MiB".
    package var asSize: String {
        let units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]
        let power = Swift.min(Swift.max(0, bitWidth - leadingZeroBitCount - 1) / 10, units.count - 1)
        guard power > 0 else { return "\(self) B" }
        let tenths = (self >> (10 * power - 10)) * 10 / 1024
        return "\(tenths / 10).\(tenths % 10) \(units[power])"
    }
}
