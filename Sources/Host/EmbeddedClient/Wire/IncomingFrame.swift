/// The frames that the agent may send to these clients. Their texts point into the bytes that they were read from.
enum IncomingFrame {
    case hello(version: UInt32)
    /// A drawing is a QR code, in several lines.
    case notice(UnsafeRawBufferPointer, isDrawing: Bool)
    case prompt(UnsafeRawBufferPointer, isHidden: Bool)
    /// The account's password is needed, which the login shares with the other modules.
    case passwordPrompt
    case data(UnsafeRawBufferPointer)
    case done(UnsafeRawBufferPointer)
    case failure(Refusal, message: UnsafeRawBufferPointer)

    init(_ bytes: UnsafeRawBufferPointer) throws(ClientError) {
        var reader = Reader(rest: bytes)
        switch try reader.byte() {
        case 16: self = .hello(version: try reader.number())
        case 17: self = .notice(try reader.field(), isDrawing: false)
        case 26: self = .notice(try reader.field(), isDrawing: true)
        case 18:
            // These clients enrol nothing, so they get prompts only for existing factors.
            let stage = try reader.byte()
            let isHidden = try reader.byte()
            guard stage == 0, isHidden <= 1 else { throw .malformed }
            self = .prompt(try reader.field(), isHidden: isHidden == 1)
        case 25: self = .passwordPrompt
        case 21: self = .data(try reader.field())
        case 22:
            // The result is nothing, or one secret.
            var result = Reader(rest: try reader.field())
            self = .done(result.rest.isEmpty ? result.rest : try result.field())
            guard result.rest.isEmpty else { throw .malformed }
        case 23:
            self = .failure(Refusal(rawValue: try reader.byte()) ?? .other, message: try reader.field())
            // The hint names commands, which someone who is not logged in cannot run.
            _ = try reader.field()
        default: throw .malformed
        }
        guard reader.rest.isEmpty else { throw .malformed }
    }
}

private struct Reader {
    var rest: UnsafeRawBufferPointer

    mutating func byte() throws(ClientError) -> UInt8 { try take(1)[0] }

    mutating func number() throws(ClientError) -> UInt32 { try take(4).loadUnaligned(as: UInt32.self).bigEndian }

    mutating func field() throws(ClientError) -> UnsafeRawBufferPointer { try take(Int(clamping: number())) }

    private mutating func take(_ count: Int) throws(ClientError) -> UnsafeRawBufferPointer {
        guard count <= rest.count else { throw .malformed }
        defer { rest = UnsafeRawBufferPointer(rebasing: rest[count...]) }
        return UnsafeRawBufferPointer(rebasing: rest[..<count])
    }
}
