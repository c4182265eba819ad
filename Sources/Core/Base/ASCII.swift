extension UInt8 {
    @inlinable package static var tab: UInt8 { 9 }
    @inlinable package static var lineFeed: UInt8 { 10 }
    @inlinable package static var carriageReturn: UInt8 { 13 }
    @inlinable package static var space: UInt8 { 32 }
    @inlinable package static var quote: UInt8 { 34 }
    @inlinable package static var comma: UInt8 { 44 }
    @inlinable package static var backslash: UInt8 { 92 }

    @inlinable
    package var isLineBreak: Bool { self == .lineFeed || self == .carriageReturn }

    @inlinable
    package var isWhitespace: Bool { self == .space || self == .tab || isLineBreak }

    @inlinable
    package var isLetterOrDigit: Bool { 0x61...0x7a ~= lowercased || 0x30...0x39 ~= self }

    @inlinable
    package var lowercased: UInt8 { 0x41...0x5a ~= self ? self | 0x20 : self }

    @inlinable
    package func isAny(of characters: StaticString) -> Bool { characters.withUTF8Buffer { $0.contains(self) } }
}

extension UnsafeRawBufferPointer {
    @inlinable
    package func part(_ range: some RangeExpression<Int>) -> Self { Self(rebasing: self[range]) }

    package func equals(_ text: String) -> Bool { count == text.utf8.count && elementsEqual(text.utf8) }

    /// Whether a line ends with the byte at `offset`, be it with LF, CRLF or CR.
    @inlinable
    package func endsLine(at offset: Int) -> Bool {
        self[offset] == .lineFeed
            || self[offset] == .carriageReturn && (offset + 1 == count || self[offset + 1] != .lineFeed)
    }
}
