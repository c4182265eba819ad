import MortiseCore

/// Counts and times the requests that this server has answered since it started.
final class RequestMetrics: Sendable {
    private static let bounds = [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10]

    private struct Totals {
        var byStatus: [UInt32: Int] = [200: 0]
        /// The last is for those beyond every bound.
        var byDuration = [Int](repeating: 0, count: RequestMetrics.bounds.count + 1)
        var seconds = 0.0

        mutating func add(status: UInt32, bucket: Int, seconds: Double) {
            byStatus[status, default: 0] += 1
            byDuration[bucket] += 1
            self.seconds += seconds
        }
    }

    private let totals = Guarded<[Endpoint: Totals]>([:])

    func measuring(_ endpoint: Endpoint, _ answer: () -> Reply) -> Reply {
        let start = Machine.uptime
        let reply = answer()
        let seconds = (Machine.uptime - start) / .seconds(1)
        let bucket = Self.bounds.firstIndex { seconds <= $0 } ?? Self.bounds.count
        totals.withLock { $0[endpoint, default: Totals()].add(status: reply.status, bucket: bucket, seconds: seconds) }
        return reply
    }

    func write(to page: inout MetricsPage) {
        let all = totals.withLock { totals in Endpoint.allCases.map { ($0.rawValue, totals[$0] ?? Totals()) } }
        page.start("requests_total", type: "counter", "Requests from devices, by endpoint and HTTP status.")
        for (endpoint, totals) in all {
            for (status, count) in totals.byStatus.sorted(by: <) {
                page.add("requests_total", ["endpoint": endpoint, "status": "\(status)"], count)
            }
        }
        let name = "request_duration_seconds"
        page.start(name, type: "histogram", "The time from a request's last byte to its answer.")
        for (endpoint, totals) in all {
            var count = 0
            for (bound, added) in zip(Self.bounds.map { "\($0)" } + ["+Inf"], totals.byDuration) {
                count += added
                page.add(name + "_bucket", ["endpoint": endpoint, "le": bound], count)
            }
            page.add(name + "_sum", ["endpoint": endpoint], totals.seconds)
            page.add(name + "_count", ["endpoint": endpoint], count)
        }
    }
}
