import MortiseEngine

/// Input that is a well-formed PIN, and so is worth one of the key's few tries.
struct KeyPIN {
    /// The retry count of a key that has seen no wrong PIN. CTAP allows no higher one.
    static let tries = 8

    let isNumeric: Bool
    fileprivate let terminated: Secret

    init(_ answer: Secret) throws(KeyError) {
        guard answer.count > 0 else { throw .noPIN }
        isNumeric = answer.isAllDigits
        terminated = try answer.withExposedBytes { bytes throws(KeyError) in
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
}

/// How the user authorizes a request. A fingerprint or a PIN includes a touch.
enum Gesture {
    case touch
    case fingerprint
    case pin(KeyPIN)

    /// Calls `body` with the PIN as a C string, or with null if there is no PIN.
    func withPIN(_ body: (UnsafePointer<CChar>?) -> Int32) -> Int32 {
        guard case .pin(let pin) = self else { return body(nil) }
        return pin.terminated.withExposedBytes { body($0.baseAddress?.assumingMemoryBound(to: CChar.self)) }
    }
}
