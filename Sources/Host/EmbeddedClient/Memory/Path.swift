import CLibc

/// A file's path, put together piece by piece.
struct Path: ~Copyable {
    private let buffer: WipedBuffer
    private var count = 0

    static func starting(with start: UnsafeRawBufferPointer) throws(ClientError) -> Path {
        var path = Path(buffer: try WipedBuffer(count: Int(PATH_MAX)))
        try path.append(start)
        return path
    }

    static func starting(with start: CText) throws(ClientError) -> Path { try starting(with: start.bytes) }

    mutating func append(_ text: CText) throws(ClientError) { try append(text.bytes) }

    mutating func append(_ bytes: UnsafeRawBufferPointer) throws(ClientError) {
        for byte in bytes { try append(byte: byte) }
    }

    mutating func append(number: UInt32) throws(ClientError) {
        if number >= 10 { try append(number: number / 10) }
        try append(byte: UInt8(ascii: "0") + UInt8(number % 10))
    }

    mutating func append(byte: UInt8) throws(ClientError) {
        guard count + 1 < buffer.count else { throw .tooLong }
        try buffer.withBytes { $0[count] = byte }
        count += 1
    }

    /// Whether there is such a file. Nil if this process cannot tell.
    var exists: Bool? {
        // Not `access`, which would ask as the user who ran `su`.
        let status = try? withText { faccessat(AT_FDCWD, $0.start, F_OK, AT_EACCESS) == 0 ? 0 : mortise_errno() }
        return status == 0 ? true : status == ENOENT || status == ENOTDIR || status == ENAMETOOLONG ? false : nil
    }

    /// Calls `use` with the file's start, with a line feed prepended and in place of each NUL. Nil if it is unreadable.
    func read<Value>(_ use: (CText) -> Value) throws(ClientError) -> Value? {
        let file = try withText { mortise_open_to_read($0.start) }
        guard file >= 0 else { return nil }
        defer { close(file) }
        return try WipedBuffer(count: Limits.statusFileBytes).withBytes { contents in
            guard let start = contents.baseAddress else { return nil }
            let length = max(0, CLibc.read(file, start + 1, contents.count - 2))
            for index in 0...length where contents[index] == 0 { contents[index] = UInt8(ascii: "\n") }
            return use(CText(start.assumingMemoryBound(to: CChar.self)))
        }
    }

    /// Calls `use` with a symbolic link's target. Returns nil if the path is not a link, or cannot be read.
    func readLink<Value>(_ use: (CText) -> Value) throws(ClientError) -> Value? {
        try WipedBuffer(count: Int(PATH_MAX) + 1).withBytes { target throws(ClientError) in
            guard let room = target.baseAddress?.assumingMemoryBound(to: CChar.self) else { return nil }
            let length = try withText { Int32(readlink($0.start, room, Int(PATH_MAX))) }
            return length > 0 ? use(CText(room)) : nil
        }
    }

    /// Calls `use` with the path as a C string, which lasts only until it returns.
    func withText<Value: ~Copyable>(_ use: (CText) throws(ClientError) -> Value) throws(ClientError) -> Value {
        try buffer.withBytes { bytes throws(ClientError) in
            guard let start = bytes.baseAddress else { throw .outOfMemory }
            return try use(CText(start.assumingMemoryBound(to: CChar.self)))
        }
    }
}
