import CMortiseWipe

/// The address that C is given for an empty buffer, which has none of its own.
@usableFromInline nonisolated(unsafe) let nowhere = UnsafeMutablePointer<UInt8>.allocate(capacity: 1)

extension UnsafeRawBufferPointer {
    /// The first byte's address, never null.
    @inlinable
    package var start: UnsafePointer<UInt8> {
        baseAddress?.assumingMemoryBound(to: UInt8.self) ?? UnsafePointer(nowhere)
    }
}

extension UnsafeMutableRawBufferPointer {
    /// The first byte's address, never null.
    @inlinable
    package var start: UnsafeMutablePointer<UInt8> {
        baseAddress?.assumingMemoryBound(to: UInt8.self) ?? nowhere
    }
}

extension Sequence<UInt8> {
    /// The bytes in lower-case hexadecimal.
    package var hex: String {
        String(decoding: flatMap { [$0.hexDigits.high, $0.hexDigits.low] }, as: UTF8.self)
    }
}

extension [UInt8] {
    /// Nil unless `hex` is pairs of hexadecimal digits.
    package init?(hex: String) {
        let digits = hex.compactMap { $0.isASCII ? $0.hexDigitValue : nil }
        guard digits.count == hex.count, digits.count.isMultiple(of: 2) else { return nil }
        self = stride(from: 0, to: digits.count, by: 2).map { UInt8(digits[$0] << 4 | digits[$0 + 1]) }
    }
}

/// Zeroes memory in a way that the compiler may not optimise out.
@usableFromInline
package func wipe(_ bytes: UnsafeMutableRawBufferPointer) { mortise_wipe(bytes.start, bytes.count) }
