/// How a key identifies itself without signing. Any key can fake this, so it never decides which key gets a PIN.
struct ModelInfo {
    static let modelLength = 16

    /// The AAGUID.
    let model: [UInt8]

    /// The USB serial number, or a socket's address. Empty for the many keys that show none.
    let serial: [UInt8]

    init(model: [UInt8], serial: [UInt8]) {
        self.model = Array((model + repeatElement(0, count: Self.modelLength)).prefix(Self.modelLength))
        self.serial = Array(serial.prefix(Int(UInt8.max)))
    }
}

/// How closely a key resembles the one that made a credential, closest first.
enum ModelMatch: Comparable {
    case sameSerial
    case sameModel
    case anotherModel

    init(of key: ModelInfo, to madeBy: ModelInfo) {
        if madeBy.model != key.model {
            self = .anotherModel
        } else {
            self = !key.serial.isEmpty && key.serial == madeBy.serial ? .sameSerial : .sameModel
        }
    }
}
