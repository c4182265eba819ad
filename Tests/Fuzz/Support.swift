@testable import MortiseCore
@testable import MortiseEngine
@testable import MortiseFactors
@testable import MortiseStore

extension [UInt8] {
    var secret: Secret { Secret(copying: self) }
}

extension String {
    var bytes: [UInt8] { Array(utf8) }

    var secret: Secret { bytes.secret }

    /// As UTF-16LE, with its byte order mark.
    var wide: [UInt8] { [0xff, 0xfe] + utf16.flatMap { [UInt8($0 & 0xff), UInt8($0 >> 8)] } }

    var isInert: Bool { !unicodeScalars.contains(where: \.steersTerminal) }
}

extension Secret {
    var exposed: [UInt8] { withExposedBytes { Array($0) } }

    /// A key that is the same in every run, so that a corpus and a finding keep their meaning.
    static func fixed(_ byte: UInt8) -> Secret { [UInt8](repeating: byte, count: keyBytes).secret }
}

extension Parser {
    /// For a format in which each value has one encoding.
    init<Value: Sendable>(
        samples: @escaping @Sendable () throws -> [Value], read: @escaping @Sendable (inout ByteReader) throws -> Value,
        write: @escaping @Sendable (Value, inout ByteWriter) -> Void
    ) {
        self.init {
            try samples().map { value in ByteWriter.bytes { write(value, &$0) } }
        } check: { input in
            let value = try refusing(with: .damaged) { try ByteReader.decode(input.secret, read) }
            try require(ByteWriter.bytes { write(value, &$0) } == input, "it is written as it was read")
        }
    }
}

/// Gives one answer to every prompt.
struct Typist: Conversation {
    let answer: Secret

    /// The same behind the checks that a vault makes of every answer.
    var mediated: GuardedConversation { GuardedConversation(host: self, lease: Lease(revocation: .locked)) }

    func say(_ text: String) {}

    func ask(_ prompt: Prompt) -> Secret { answer }

    func handOver(_ secret: Secret, named name: String) {}
}
