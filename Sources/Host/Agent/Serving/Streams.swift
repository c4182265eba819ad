import MortiseCore
import MortiseWire

/// Output for a client, gathered into frames of a useful size.
final class Download {
    private let connection: Connection
    private var pending = ByteWriter()

    init(to connection: Connection) { self.connection = connection }

    func write(_ bytes: Secret) throws { try bytes.withExposedBytes(write) }

    func write(_ bytes: UnsafeRawBufferPointer) throws {
        var rest = bytes[...]
        while !rest.isEmpty {
            let part = rest.prefix(Message.chunkBytes - pending.count)
            pending.append(UnsafeRawBufferPointer(rebasing: part))
            rest = rest.dropFirst(part.count)
            if pending.count == Message.chunkBytes { try flush() }
        }
    }

    func write(_ text: String) throws { try write(Secret(copying: text.utf8)) }

    func flush() throws {
        defer { pending.truncate(to: 0) }
        if pending.count > 0 { try connection.send(.data(pending.written)) }
    }
}

/// Input from a client, pulled as it is needed. The client opens any file, so the agent never handles a path.
final class Upload {
    private let connection: Connection
    private var pending: ArraySlice<UInt8> = []

    init(from connection: Connection) { self.connection = connection }

    /// The whole input, or enough of it to show that it is longer than `limit` bytes.
    func secret(upTo limit: Int) throws -> Secret {
        try ByteWriter.secret { writer in
            while writer.count <= limit, case let part = try connection.ask(.pull), part.count > 0 {
                writer.append(part)
            }
        }
    }

    /// Up to `count` bytes of input that is not secret. Empty at the end.
    func read(upTo count: Int) throws -> [UInt8] {
        if pending.isEmpty { pending = try connection.ask(.pull).withExposedBytes { ArraySlice($0) } }
        defer { pending = pending.dropFirst(count) }
        return Array(pending.prefix(count))
    }
}
