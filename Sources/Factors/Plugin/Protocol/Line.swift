@_spi(System) import MortiseCrypto
import MortiseEngine

/// One line of the plugin protocol. Any word but the first may be a secret, so the words are kept in wiped memory.
struct Line {
    static let protocolVersion = "1"
    /// The lines that the first hosts did not know. A host lists those that it does.
    static let features = ["new-state", "new-secret", "presence", "ask-once", "ask-choice", "show-url", "show-qr"]

    /// The first word, which says what the line is.
    let verb: String
    private let arguments: [Secret]

    /// Makes a line of `verb`, then `words` unencoded, then `value` in base64.
    init(_ verb: String, _ words: String..., value: Secret? = nil) {
        self.verb = verb
        arguments = words.map { Secret(copying: $0.utf8) } + [value?.encodedWord].compactMap { $0 }
    }

    init(_ verb: String, _ words: String..., text: String) {
        self.verb = verb
        arguments = words.map { Secret(copying: $0.utf8) } + [Secret(copying: text.utf8).encodedWord]
    }

    init(_ verb: String, words: [String]) {
        self.verb = verb
        arguments = words.map { Secret(copying: $0.utf8) }
    }

    init(_ verb: String, texts: [String]) {
        self.verb = verb
        arguments = texts.map { Secret(copying: $0.utf8).encodedWord }
    }

    init(parsing bytes: some Collection<UInt8>) {
        let words = bytes.split(separator: UInt8(ascii: " "), maxSplits: PluginLimits.choices + 2)
        verb = String(decoding: words.first?.prefix(32) ?? bytes.prefix(0), as: UTF8.self)
        arguments = words.dropFirst().map { Secret(copying: $0) }
    }

    /// The line as it is sent, with its line feed.
    var encoded: Secret {
        Secret(
            joining: [Secret(copying: verb.utf8)] + arguments.flatMap { [Secret(copying: " ".utf8), $0] } + [
                Secret(copying: "\n".utf8)
            ])
    }

    /// Whether it is one value and nothing more, which decodes to UTF-8.
    var isText: Bool { texts?.count == 1 }

    /// Every argument, decoded. Nil unless each is UTF-8 text in base64.
    var texts: [String]? {
        let texts = arguments.compactMap { $0.decodedWord.flatMap { String(validating: $0.bytes, as: UTF8.self) } }
        return texts.count == arguments.count ? texts : nil
    }

    /// Every argument, where those are plain words.
    var words: [String] { arguments.map(\.text) }

    /// Whether the last word has a length at which base64 tools wrap, so that the next line may be its continuation.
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

    /// The bytes as a `String`. Use it only for values that are not secret: a title, a message, an option.
    var text: String { withExposedBytes { String(decoding: $0, as: UTF8.self) } }

    /// The bytes as an array. Use it only for a state, which is not secret.
    var bytes: [UInt8] { withExposedBytes { Array($0) } }

    /// Padded standard base64, or a dash for an empty value.
    var encodedWord: Secret { count > 0 ? Base64.encode(self) : Secret(copying: "-".utf8) }

    fileprivate var decodedWord: Secret? {
        matches(Secret(copying: "-".utf8)) ? Secret(copying: []) : Base64.decode(self)
    }
}
