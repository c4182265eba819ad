import CPAM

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

    /// What follows the first `marker` in it, if there is one.
    func afterFirst(_ marker: CText) -> CText? { strstr(start, marker.start).map { CText($0 + marker.bytes.count) } }

    /// The decimal number that it begins with, after any white space, and the rest.
    var leadingNumber: (value: UInt32, rest: CText) {
        var end: UnsafeMutablePointer<CChar>?
        let value = UInt32(clamping: strtoul(start, &end, 10))
        return (value, end.map { CText($0) } ?? self)
    }

    static func == (left: CText, right: CText) -> Bool { strcmp(left.start, right.start) == 0 }
}

/// Wipes and frees a C string that came from `malloc`.
func destroy(_ text: UnsafeMutablePointer<CChar>?) {
    guard let text else { return }
    explicit_bzero(text, strlen(text))
    free(text)
}
