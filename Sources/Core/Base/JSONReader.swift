/// Walks JSON without building a tree of it. Strings are unescaped straight into wiped memory.
///
/// A copy of a reader is a bookmark. The JSON libraries keep values in memory of their own, and a whole tree of them.
package struct JSONReader {
    package typealias Bytes = UnsafeRawBufferPointer

    package enum Shape {
        case object, array, string
        /// A number, `true`, `false` or `null`.
        case word
    }

    private static let escapes = Dictionary(zip("\"\\/bfnrt".utf8, "\"\\/\u{8}\u{c}\n\r\t".utf8)) { first, _ in first }

    private let text: Bytes
    private var offset = 0
    private var depth = 0
    package private(set) var line = 1

    package init(_ text: Bytes) { self.text = text }

    /// Whether the text starts as an object or a list of them does, which a title above a table does not.
    package static func recognizes(_ text: Bytes) -> Bool {
        var reader = JSONReader(text)
        if reader.take("["), reader.peek() == UInt8(ascii: "]") { return true }
        return reader.take("{") && (reader.peek()?.isAny(of: "\"}") ?? true)
    }

    package mutating func isAtEnd() -> Bool { peek() == nil }

    /// What comes next. It moves `line` there.
    package mutating func shape() -> Shape {
        switch peek() {
        case UInt8(ascii: "{"): .object
        case UInt8(ascii: "["): .array
        case UInt8.quote: .string
        default: .word
        }
    }

    /// Calls `read` for each member, which must read or skip its value.
    package mutating func members(_ read: (inout JSONReader, _ key: String) throws -> Void) throws {
        try sequence("{", "}", "an object") { reader in
            let key = try reader.string().withExposedBytes { String(decoding: $0, as: UTF8.self) }
            guard reader.take(":") else { throw reader.expected("a colon") }
            try read(&reader, key)
        }
    }

    package mutating func items(_ read: (inout JSONReader) throws -> Void) throws {
        try sequence("[", "]", "a list", read)
    }

    /// A string, or a word as it is written. Nil for `null`.
    package mutating func scalar() throws -> Secret? {
        if shape() == .string { return try string() }
        let word = try word()
        return word.equals("null") ? nil : Secret(copying: word)
    }

    package mutating func skip() throws {
        switch shape() {
        case .object: try members { reader, _ in try reader.skip() }
        case .array: try items { try $0.skip() }
        case .string: _ = try rawString()
        case .word: _ = try word()
        }
    }

    package mutating func string() throws -> Secret {
        let raw = try rawString()
        // No escape is shorter than what it stands for.
        return try Secret(capacity: raw.count) { value in
            var position = 0
            var count = 0
            func put(_ byte: UInt8) {
                value[count] = byte
                count += 1
            }
            while position < raw.count {
                if raw[position] != .backslash {
                    put(raw[position])
                    position += 1
                } else if let byte = Self.escapes[raw[position + 1]] {
                    put(byte)
                    position += 2
                } else {
                    guard let scalar = Self.unicodeEscape(in: raw, at: &position) else { throw invalid("a bad escape") }
                    UTF8.encode(scalar, into: put)
                }
            }
            return count
        }
    }

    package func expected(_ thing: String) -> MortiseError {
        guard offset < text.count else {
            return MortiseError(
                line: line, "ends in the middle of the JSON", "The file was cut short. Export it again.")
        }
        return invalid("something else where \(thing) belongs")
    }

    private func invalid(_ fault: String) -> MortiseError {
        MortiseError(line: line, "has \(fault)", "Correct the JSON, or export the file again.")
    }

    private static func unicodeEscape(in raw: Bytes, at position: inout Int) -> Unicode.Scalar? {
        func unit() -> UInt32? {
            guard position + 6 <= raw.count, raw[position...].starts(with: "\\u".utf8) else { return nil }
            defer { position += 6 }
            var unit: UInt32 = 0
            for byte in raw[position + 2..<position + 6] {
                let digit = byte.lowercased
                guard 0x30...0x39 ~= digit || 0x61...0x66 ~= digit else { return nil }
                unit = unit << 4 | UInt32(digit <= 0x39 ? digit - 0x30 : digit - 0x57)
            }
            return unit
        }
        guard let first = unit() else { return nil }
        guard 0xd800..<0xdc00 ~= first else { return Unicode.Scalar(first) }
        guard let second = unit(), 0xdc00..<0xe000 ~= second else { return nil }
        return Unicode.Scalar(0x10000 + (first - 0xd800) << 10 + (second - 0xdc00))
    }

    /// What is between the quotes. A backslash in it is never its last byte, unless it is escaped itself.
    private mutating func rawString() throws -> Bytes {
        guard take("\"") else { throw expected("a string") }
        let start = offset
        while offset < text.count, text[offset] != .quote {
            guard text[offset] >= .space else {
                throw invalid("a string that is not closed, or holds a control character")
            }
            offset += text[offset] == .backslash && offset + 1 < text.count ? 2 : 1
        }
        guard offset < text.count else { throw expected("a quote") }
        offset += 1
        return text.part(start..<offset - 1)
    }

    private mutating func word() throws -> Bytes {
        let word = Bytes(rebasing: text[offset...].prefix { $0.isLetterOrDigit || $0.isAny(of: "+-.") })
        let isNumber =
            word.first?.isAny(of: "-0123456789") == true && word.allSatisfy { $0.isAny(of: "0123456789+-.eE") }
        guard isNumber || word.equals("null") || word.equals("true") || word.equals("false") else {
            throw expected("a value")
        }
        offset += word.count
        return word
    }

    private mutating func sequence(
        _ open: Unicode.Scalar, _ close: Unicode.Scalar, _ name: String, _ read: (inout JSONReader) throws -> Void
    ) throws {
        guard take(open) else { throw expected(name) }
        guard depth < Limits.jsonDepth else {
            throw invalid("JSON that is nested more than \(Limits.jsonDepth) deep")
        }
        if take(close) { return }
        depth += 1
        repeat { try read(&self) } while take(",")
        depth -= 1
        guard take(close) else { throw expected("a comma or \(close)") }
    }

    private mutating func take(_ character: Unicode.Scalar) -> Bool {
        guard peek() == UInt8(ascii: character) else { return false }
        offset += 1
        return true
    }

    private mutating func peek() -> UInt8? {
        while offset < text.count, text[offset].isWhitespace {
            if text.endsLine(at: offset) { line += 1 }
            offset += 1
        }
        return offset < text.count ? text[offset] : nil
    }
}

extension JSON {
    /// Reads a whole document. Every string is read as a secret, and a key that is given twice is kept twice.
    package init(parsing text: UnsafeRawBufferPointer) throws {
        var reader = JSONReader(text)
        try self.init(wholeOf: &reader)
    }

    /// If this throws, the reader's `line` is where the fault is.
    package init(wholeOf reader: inout JSONReader) throws {
        try self.init(from: &reader)
        guard reader.isAtEnd() else { throw reader.expected("the end of the file") }
    }

    private init(from reader: inout JSONReader) throws {
        switch reader.shape() {
        case .string: self = .secret(try reader.string())
        case .array:
            var items: [JSON] = []
            try reader.items { items.append(try JSON(from: &$0)) }
            self = .array(items)
        case .object:
            var members: [(String, JSON)] = []
            try reader.members { members.append(($1, try JSON(from: &$0))) }
            self = .object(members)
        case .word:
            let word = try reader.scalar()?.withExposedBytes { String(decoding: $0, as: UTF8.self) }
            let whole = word.flatMap { Int($0) }.flatMap { String($0) == word ? JSON.number($0) : nil }
            self = word.map { Bool($0).map(JSON.bool) ?? whole ?? .otherNumber($0) } ?? .null
        }
    }

    package subscript(key: String) -> JSON? {
        guard case .object(let members) = self else { return nil }
        return members.first { $0.0 == key }?.1
    }

    package var asSecret: Secret? { if case .secret(let secret) = self { secret } else { nil } }

    package var asText: String? { asSecret?.withExposedBytes { String(decoding: $0, as: UTF8.self) } }
}
