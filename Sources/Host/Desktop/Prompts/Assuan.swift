import MortiseBase

/// The lines of the protocol that pinentry speaks.
enum Assuan {
    /// The last line of a reply.
    enum Ending {
        case accepted, cancelled
        case failed(String)
    }

    /// Assuan's lines hold 1,000 bytes.
    static let valueBytes = 960
    private static let mostParagraphs = 8
    /// The low bits of the errors for "canceled", "fully canceled" and "not confirmed".
    private static let cancellations = [99, 198, 114]

    /// The last few paragraphs, after the first. The longest are cut to fit, so that a link cannot crowd out the question.
    static func description(of all: [String]) -> String {
        let paragraphs = all.prefix(1) + all.dropFirst().suffix(mostParagraphs)
        let gap = escaped("\n\n")
        var room = valueBytes - paragraphs.count * (gap + "…").utf8.count
        var lines = Array(paragraphs)
        for (done, index) in lines.indices.sorted(by: { lines[$0].utf8.count < lines[$1].utf8.count }).enumerated() {
            lines[index] = escaped(lines[index], upTo: room / (lines.count - done))
            room -= lines[index].utf8.count
        }
        return lines.joined(separator: gap)
    }

    /// Assuan's percent-encoding. Text that is too long is cut between two characters.
    static func escaped(_ text: String, upTo limit: Int = valueBytes) -> String {
        var line = ""
        for scalar in text.unicodeScalars {
            let next =
                scalar == "%" || scalar.value < 0x20 ? "%" + [UInt8(scalar.value)].hex.uppercased() : String(scalar)
            guard line.utf8.count + next.utf8.count <= limit else { return line + "…" }
            line += next
        }
        return line
    }

    /// Reads one line of a reply, and adds any data in it to `data`. Nil unless it ends the reply.
    static func read(_ line: Secret, into data: inout ByteWriter) -> Ending? {
        line.withExposedBytes { line in
            guard !line.starts(with: "D ".utf8) else {
                unescape(line.dropFirst(2), into: &data)
                return nil
            }
            let text = String(decoding: line, as: UTF8.self)
            let words = text.split(separator: " ")
            guard words.first == "ERR" else { return words.first == "OK" ? .accepted : nil }
            let code = words.dropFirst().first.flatMap { Int($0) }
            return code.map { cancellations.contains($0 & 0xffff) } == true ? .cancelled : .failed(text.inert)
        }
    }

    private static func unescape(_ text: Slice<UnsafeRawBufferPointer>, into data: inout ByteWriter) {
        var rest = text
        while let byte = rest.popFirst() {
            let digits = rest.prefix(2).compactMap { Character(Unicode.Scalar($0)).hexDigitValue }
            let isEscape = byte == UInt8(ascii: "%") && digits.count == 2
            data.u8(isEscape ? UInt8(digits[0] << 4 | digits[1]) : byte)
            if isEscape { rest = rest.dropFirst(2) }
        }
    }
}
