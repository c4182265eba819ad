import MortiseBase

/// The version of the wire protocol. An agent serves only clients of its own version.
package let wireVersion = 1

/// Which of a client's two sources of answers a prompt is for.
package enum Stage: UInt8, Sendable {
    /// A factor that the vault has: an unlock or a proof.
    case existing = 0
    /// A factor that is being enrolled.
    case new = 1
}

/// Describes a descriptor that the agent passes to the client: a ``Window``, or a viewer's file.
package struct Shared: Sendable {
    /// How many bytes the agent is about to send.
    package let size: Int
    /// Where a viewer's file is, if it has a name.
    package let path: String?

    package init(size: Int, path: String? = nil) {
        self.size = size
        self.path = path
    }
}

/// One frame between a client and the agent. `docs/wire-protocol.md` has the layout.
package enum Message: Sendable {
    // From the client.
    case request(Request)
    /// Answers a prompt or a pull, or confirms a hand-over.
    case answer(Secret)
    /// The client cannot answer, for this reason.
    case decline(MortiseError)

    // From the agent.
    case hello(version: Int)
    case notice(String)
    /// A QR code, drawn in lines of block characters.
    case drawing(String)
    /// An address to open. Only the desktop service gets this; other clients get a notice.
    case link(String)
    case prompt(Prompt, Stage)
    /// Asks the PAM module for the account's password, which it shares with the other modules.
    case passwordPrompt
    case handOver(Secret, name: String)
    /// Asks for the next part of the client's input. An empty answer is its end.
    case pull
    case data(Secret)
    case done(Secret)
    case failure(MortiseError)
    /// Followed by one byte that carries a descriptor.
    case shared(Shared)

    // From either.
    /// This many more bytes are in the shared file. Zero marks the end.
    case filled(Int)
    /// The oldest slot of the window is free again.
    case emptied

    /// The most bytes in one `data` message, or in one answer to a pull.
    package static let chunkBytes = 128 << 10

    func write(to writer: inout ByteWriter) {
        switch self {
        case .request(let request):
            writer.u8(1)
            request.write(to: &writer)
        case .answer(let answer):
            writer.u8(2)
            writer.secret(answer)
        case .decline(let error):
            writer.u8(3)
            error.write(to: &writer)
        case .hello(let version):
            writer.u8(16)
            writer.u32(version)
        case .notice(let text):
            writer.u8(17)
            writer.text(text)
        case .prompt(let prompt, let stage):
            writer.u8(18)
            writer.u8(stage.rawValue)
            writer.flag(prompt.isSecret)
            writer.text(prompt.text)
        case .handOver(let secret, let name):
            writer.u8(19)
            writer.text(name)
            writer.secret(secret)
        case .pull:
            writer.u8(20)
        case .data(let bytes):
            writer.u8(21)
            writer.secret(bytes)
        case .done(let result):
            writer.u8(22)
            writer.secret(result)
        case .failure(let error):
            writer.u8(23)
            error.write(to: &writer)
        case .shared(let shared):
            writer.u8(24)
            writer.i64(Int64(shared.size))
            writer.optional(shared.path) { $0.text($1) }
        case .passwordPrompt:
            writer.u8(25)
        case .drawing(let lines):
            writer.u8(26)
            writer.text(lines)
        case .link(let address):
            writer.u8(27)
            writer.text(address)
        case .filled(let count):
            writer.u8(32)
            writer.u32(count)
        case .emptied:
            writer.u8(33)
        }
    }

    init(from reader: inout ByteReader) throws {
        switch try reader.u8() {
        case 1: self = .request(try Request(from: &reader))
        case 2: self = .answer(try reader.secret())
        case 3: self = .decline(try MortiseError(from: &reader))
        case 16: self = .hello(version: try reader.u32())
        case 17: self = .notice(try reader.text())
        case 18:
            guard let stage = Stage(rawValue: try reader.u8()) else { throw ByteReader.malformed }
            let isSecret = try reader.flag()
            self = .prompt(Prompt(try reader.text(), isSecret: isSecret), stage)
        case 19:
            let name = try reader.text()
            self = .handOver(try reader.secret(), name: name)
        case 20: self = .pull
        case 21: self = .data(try reader.secret())
        case 22: self = .done(try reader.secret())
        case 23: self = .failure(try MortiseError(from: &reader))
        case 24: self = .shared(Shared(size: Int(try reader.i64()), path: try reader.optional { try $0.text() }))
        case 25: self = .passwordPrompt
        case 26: self = .drawing(try reader.text())
        case 27: self = .link(try reader.text())
        case 32: self = .filled(try reader.u32())
        case 33: self = .emptied
        default: throw ByteReader.malformed
        }
    }
}

extension Secret {
    /// Removes and returns as many leading bytes as fit in one message.
    package mutating func removeChunk() -> Secret {
        let whole = self
        self = whole.withExposedBytes { Secret(copying: $0.dropFirst(Message.chunkBytes)) }
        return whole.withExposedBytes { Secret(copying: $0.prefix(Message.chunkBytes)) }
    }
}
