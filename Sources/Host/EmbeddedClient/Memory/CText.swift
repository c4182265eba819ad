import CLibc

/// A C string that libpam or the program's image owns, and that outlives the present call.
struct CText: Equatable, ExpressibleByStringLiteral {
    let start: UnsafePointer<CChar>

    init(_ start: UnsafePointer<CChar>) { self.start = start }

    init(stringLiteral text: StaticString) {
        start = UnsafeRawPointer(text.utf8Start).assumingMemoryBound(to: CChar.self)
    }

    /// Without the final NUL.
    var bytes: UnsafeRawBufferPointer { UnsafeRawBufferPointer(start: start, count: strlen(start)) }

    var isEmpty: Bool { start.pointee == 0 }

    /// What follows `prefix`, if this begins with it.
    func after(_ prefix: CText) -> CText? {
        let count = prefix.bytes.count
        return strncmp(start, prefix.start, count) == 0 ? CText(start + count) : nil
    }

    /// What follows the first occurrence of `marker`, if there is one.
    func afterFirst(_ marker: CText) -> CText? { strstr(start, marker.start).map { CText($0 + marker.bytes.count) } }

    /// The decimal number at the start, after any white space.
    var leadingNumber: UInt32 { UInt32(clamping: strtoul(start, nil, 10)) }

    static func == (left: CText, right: CText) -> Bool { strcmp(left.start, right.start) == 0 }
}

/// Wipes and frees a C string that came from `malloc`.
func wipeAndFree(_ text: UnsafeMutablePointer<CChar>?) { if let text { wipeAndFree(text, count: strlen(text)) } }

func wipeAndFree(_ bytes: UnsafeMutableRawPointer?, count: Int) {
    guard let bytes else { return }
    explicit_bzero(bytes, count)
    free(bytes)
}
