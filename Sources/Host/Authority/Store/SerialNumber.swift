import MortiseCore

/// The revision or policy version after `previous`. It follows the clock, so that an authority restored from a backup
/// never issues the same number twice.
func serialNumber(after previous: Int64) -> Int64 {
    let (seconds, attoseconds) = Machine.wallTime.components
    return max(previous + 1, seconds * 1_000_000 + attoseconds / 1_000_000_000_000)
}
