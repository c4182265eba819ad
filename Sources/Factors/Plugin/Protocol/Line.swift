import CMortiseSodium
import MortiseEngine

/// One line of the plugin protocol. Any word but the first may be a secret, so none is made a `String` unasked.
struct Line {
    static let protocolVersion = "1"

    /// The first word, which says what the line is.
    let verb: String
    private let arguments: [Secret]

    /// Words as they are, then `value` in base64.
    init(_ verb: String, _ words: String..., value: Secret? = nil) {
        self.verb = verb
        arguments = words.map { Secret(copying: $0.utf8) } + [value?.encodedWord].compactMap { $0 }
    }

    init(_ verb: String, _ words: String..., text: String) {
        self.verb = verb
        arguments = words.map { Secret(copying: $0.utf8) } + [Secret(copying: text.utf8).encodedWord]
    }

    init(parsing bytes: some Collection<UInt8>) {
        let words = bytes.split(separator: UInt8(ascii: " "), maxSplits: 3)
        verb = String(decoding: words.first?.prefix(32) ?? bytes.prefix(0), as: UTF8.self)
        arguments = words.dropFirst().map { Secret(copying: $0) }
    }

    /// The line with its ending.
    var encoded: Secret {
        Secret(
            joining: [Secret(copying: verb.utf8)] + arguments.flatMap { [Secret(copying: " ".utf8), $0] } + [
                Secret(copying: "\n".utf8)
            ])
    }

    /// Whether it is one value and nothing more, which decodes to UTF-8.
    var isText: Bool {
        arguments.count == 1 && value().map { String(validating: $0.bytes, as: UTF8.self) != nil } == true
    }

    /// Whether its last word is as long as `base64` lets a line be, so that a bare word after it is the rest.
    var mayBeWrapped: Bool { [60, 64, 76].contains(arguments.last?.count) }

    var isBareWord: Bool { arguments.isEmpty }

    /// The argument at `position`, which is a plain word.
    func word(_ position: Int = 0) -> String? { arguments.dropFirst(position).first?.text }

    /// The argument at `position`, decoded. Nil if it is missing or is not padded standard base64.
    func value(_ position: Int = 0) -> Secret? { arguments.dropFirst(position).first?.decodedWord }
}

extension Secret {
    init(joining parts: [Secret]) {
        self.init(capacity: parts.reduce(0) { $0 + $1.count }) { buffer in
            parts.reduce(0) { offset, part in
                part.withExposedBytes {
                    UnsafeMutableRawBufferPointer(rebasing: buffer[offset...]).copyMemory(from: $0)
                }
                return offset + part.count
            }
        }
    }

    /// For what only travels as a secret does, and is none: a title, a message, an option.
    var text: String { withExposedBytes { String(decoding: $0, as: UTF8.self) } }

    /// The same for a state.
    var bytes: [UInt8] { withExposedBytes { Array($0) } }

    func equals(_ other: Secret) -> Bool { withExposedBytes { own in other.withExposedBytes(own.elementsEqual) } }

    /// Padded standard base64, or a dash for nothing.
    var encodedWord: Secret {
        let capacity = sodium_base64_encoded_len(count, sodium_base64_VARIANT_ORIGINAL)
        guard count > 0 else { return Secret(copying: "-".utf8) }
        return Secret(capacity: capacity) { word in
            guard let start = word.baseAddress?.assumingMemoryBound(to: CChar.self) else { return 0 }
            withExposedBytes {
                let bytes = $0.baseAddress?.assumingMemoryBound(to: UInt8.self)
                sodium_bin2base64(start, capacity, bytes, count, sodium_base64_VARIANT_ORIGINAL)
            }
            return capacity - 1
        }
    }

    fileprivate var decodedWord: Secret? {
        guard !equals(Secret(copying: "-".utf8)) else { return Secret(copying: []) }
        // libsodium 1.0.18 takes every byte beyond ASCII for a slash.
        guard withExposedBytes({ $0.allSatisfy { $0 < 0x80 } }) else { return nil }
        var status: Int32 = -1
        let value = Secret(capacity: count) { value in
            var length = 0
            withExposedBytes { word in
                guard let output = value.baseAddress?.assumingMemoryBound(to: UInt8.self),
                    let input = word.baseAddress?.assumingMemoryBound(to: CChar.self)
                else { return }
                status = sodium_base642bin(
                    output, count, input, count, nil, &length, nil, sodium_base64_VARIANT_ORIGINAL)
            }
            return length
        }
        return status == 0 ? value : nil
    }
}
