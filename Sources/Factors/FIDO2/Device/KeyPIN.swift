import MortiseEngine

/// An answer that could be a security key's PIN, and so is worth one of the key's few tries.
struct KeyPIN {
    /// The tries of a key that has seen no wrong PIN. CTAP allows no more.
    static let tries = 8

    let isNumeric: Bool
    private let terminated: Secret

    init(_ answer: Secret) throws(Fault) {
        guard answer.count > 0 else { throw .noPIN }
        isNumeric = answer.isAllDigits
        terminated = try answer.withExposedBytes { bytes throws(Fault) in
            let isMalformed = transcode(bytes.makeIterator(), from: UTF8.self, to: UTF8.self, stoppingOnError: true) {
                _ in
            }
            // The minimum is in bytes, not characters, because older keys accepted such PINs.
            guard 4...63 ~= bytes.count, !bytes.contains(0), !isMalformed else { throw .impossiblePIN }
            return Secret(capacity: bytes.count + 1) { buffer in
                buffer.copyMemory(from: bytes)
                return buffer.count
            }
        }
    }

    fileprivate func withCString(_ body: (UnsafePointer<CChar>?) -> Int32) -> Int32 {
        terminated.withExposedBytes { body($0.baseAddress?.assumingMemoryBound(to: CChar.self)) }
    }
}

/// What the person shows the key. A fingerprint or a PIN comes with a touch.
enum Evidence {
    case touch
    case fingerprint
    case pin(KeyPIN)

    /// Lends the PIN, or null, as libfido2 takes it.
    func withPIN(_ body: (UnsafePointer<CChar>?) -> Int32) -> Int32 {
        if case .pin(let pin) = self { pin.withCString(body) } else { body(nil) }
    }
}
