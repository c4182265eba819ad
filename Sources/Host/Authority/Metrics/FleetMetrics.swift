import MortiseCore

extension RequestHandler {
    /// The answer to `GET /metrics`. While the database fails, it has only this server's own figures.
    func metricsReply() -> Reply {
        var page = MetricsPage()
        page.gauge("build_info", "The version of this server.", ["version": mortiseVersion], 1)
        page.gauge("healthy", "Whether the database answers and could store a revocation.", [:], isHealthy ? 1 : 0)
        if let free = folder.freeBytes { page.gauge("disk_free_bytes", "Free space on SQLite's disk.", [:], free) }
        metrics.write(to: &page)
        do { try withStore { store in try store.sql.reading { try store.writeFleet(to: &page) } } } catch { log(error) }
        return Reply(
            status: 200, body: Array(page.text.utf8),
            headers: [("Content-Type", "text/plain; version=0.0.4; charset=utf-8")])
    }
}

extension Store {
    fileprivate func writeFleet(to page: inout MetricsPage) throws {
        let day = Duration.seconds(86400)
        let now = Machine.wallTime
        let accounts = try sums(
            [
                "kind = 0 AND disabled = 0", "kind = 0 AND disabled = 1", "kind = 1 AND disabled = 0",
            ], from: "accounts")
        let devices = try sums(
            [
                "revoked = 0", "revoked = 1", "revoked = 0 AND coalesce(level, 1) = 1",
                "revoked = 0 AND coalesce(signing_key, 1) < $1", "revoked = 0 AND coalesce(time, signed_in) < $2",
                "revoked = 0 AND coalesce(time, signed_in) < $3",
            ], from: "devices LEFT JOIN check_ins ON device = number", keys.newest.number, now - day, now - day * 7)
        let bytes = try sql.one("SELECT CAST(sum(bytes) AS BIGINT) FROM accounts") { $0.integer(0) } ?? 0
        page.gauge("accounts", "Accounts, by state.", by: "state", ["enabled": accounts[0], "disabled": accounts[1]])
        page.gauge("groups", "Groups.", [:], accounts[2])
        page.gauge("stored_bytes", "The size of all records and documents, with their former versions.", [:], bytes)
        page.gauge("devices", "Devices, by state.", by: "state", ["active": devices[0], "revoked": devices[1]])
        page.gauge("devices_on_old_protocol", "Active devices that run Mortise 0.1.0.", [:], devices[2])
        page.gauge(
            "devices_on_old_key", "Active devices that have not moved to the newest signing key.", [:], devices[3])
        page.gauge(
            "devices_not_seen", "Active devices that have not checked in for a time.", by: "time",
            ["1d": devices[4], "7d": devices[5]])
    }

    /// How many rows meet each condition.
    private func sums(_ conditions: [String], from source: String, _ values: any Bindable...) throws -> [Int64] {
        let columns = conditions.map { "count(*) FILTER (WHERE \($0))" }.joined(separator: ", ")
        var sums: [Int64] = []
        _ = try sql.perform("SELECT \(columns) FROM \(source)", values) { row in
            sums = conditions.indices.map { row.integer(Int32($0)) }
        }
        return sums
    }
}
