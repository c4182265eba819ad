/// What can be seen of a key without its signature. It proves nothing, so it never decides where a PIN goes.
struct ModelInfo {
    static let modelLength = 16

    /// The AAGUID.
    let model: [UInt8]

    /// The USB serial number, or a socket's address. Empty for the many keys that show none.
    let mark: [UInt8]

    init(model: [UInt8], mark: [UInt8]) {
        self.model = Array((model + repeatElement(0, count: Self.modelLength)).prefix(Self.modelLength))
        self.mark = Array(mark.prefix(Int(UInt8.max)))
    }
}

/// How like the key that made a credential another key looks, the likest first.
enum ModelMatch: Comparable {
    case sameMark
    case sameModel
    case anotherModel

    init(of key: ModelInfo, to maker: ModelInfo) {
        if maker.model != key.model {
            self = .anotherModel
        } else {
            self = !key.mark.isEmpty && key.mark == maker.mark ? .sameMark : .sameModel
        }
    }
}
