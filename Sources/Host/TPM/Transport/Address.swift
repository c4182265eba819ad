import Glibc
import MortiseEngine

/// Where a TPM is, as a TCTI string says.
struct Address: Sendable {
    static let usual = "/dev/tpmrm0"

    let text: String

    /// The character device that it names, if it names one.
    var device: String? {
        if text == "device" { return Self.usual }
        if text.hasPrefix("/dev/") { return text }
        return text.hasPrefix("device:") ? String(text.dropFirst("device:".count)) : nil
    }

    /// Whether a resource manager keeps clients apart, and flushes what one leaves behind.
    var isManaged: Bool { device?.hasPrefix("/dev/tpmrm") ?? text.hasPrefix("tabrmd") }

    /// Why a TCTI could not connect. TCTIs report no cause, so this checks a simulator's socket itself.
    var connectionError: TPMError {
        let path = text.split { $0 == ":" || $0 == "," }.first { $0.hasPrefix("path=") }?.dropFirst("path=".count)
        if path?.hasPrefix("/") == false { return .badAddress }
        return path.map { access(String($0), W_OK) != 0 && errno == EACCES } == true ? .notPermitted : .absent
    }
}
