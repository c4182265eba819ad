import Glibc
import MortiseCore

extension Duration {
    /// Reads a point in time: RFC 3339, a date, which starts at midnight UTC, or a duration before `now`, such as `7d`.
    init?(moment text: String, now: Duration) {
        if let seconds = Policy.seconds(inDuration: text) {
            self = now - .seconds(seconds)
            return
        }
        let whole = Array((text.utf8.count == 10 ? text + "T00:00:00Z" : text.uppercased()).utf8)
        let local = String(decoding: whole.prefix(19).map { $0 == .space ? UInt8(ascii: "T") : $0 }, as: UTF8.self)
        let numbers = local.split(whereSeparator: "-T:".contains).compactMap { Int32($0) }
        guard numbers.count == 6 else { return nil }
        var parts = tm()
        parts.tm_year = numbers[0] - 1900
        parts.tm_mon = numbers[1] - 1
        parts.tm_mday = numbers[2]
        parts.tm_hour = numbers[3]
        parts.tm_min = numbers[4]
        parts.tm_sec = numbers[5]
        let time = Duration.seconds(timegm(&parts))
        let rest = String(decoding: whole.dropFirst(19), as: UTF8.self)
        let fraction = rest.hasPrefix(".") ? rest.prefix { !"Z+-".contains($0) } : ""
        // timegm carries a 31st of February into March, which then reads back differently.
        guard time.timestamp == local + "Z", fraction.dropFirst().allSatisfy(\.isNumber),
            let part = Double("0" + fraction),
            let offset = Self.offset(rest.dropFirst(fraction.count))
        else { return nil }
        self = time + .seconds(part) - offset
    }

    /// Reads `Z`, or an offset such as `+02:00`.
    private static func offset(_ zone: Substring) -> Duration? {
        guard zone != "Z" else { return .zero }
        let numbers = zone.dropFirst().split(separator: ":").compactMap { UInt8($0).map(Int.init) }
        guard zone.count == 6, let sign = ["+": 1, "-": -1][zone.prefix(1)], numbers.count == 2, numbers[0] < 24,
            numbers[1] < 60
        else { return nil }
        return .seconds(sign * (numbers[0] * 3600 + numbers[1] * 60))
    }
}
