import Glibc
import MortiseCore

extension Duration {
    /// This time since 1970 in RFC 3339.
    var timestamp: String {
        var (seconds, parts) = (time_t(components.seconds), tm())
        gmtime_r(&seconds, &parts)
        return String(unsafeUninitializedCapacity: 32) { text in
            text.withMemoryRebound(to: CChar.self) { text in
                text.baseAddress.map { strftime($0, text.count, "%FT%TZ", &parts) } ?? 0
            }
        }
    }
}

/// The revision or policy version after `previous`. It follows the clock, so that an authority which was restored from
/// a backup gives out none for a second time.
func serialNumber(after previous: Int64) -> Int64 {
    let (seconds, attoseconds) = Machine.wallTime.components
    return max(previous + 1, seconds * 1_000_000 + attoseconds / 1_000_000_000_000)
}
