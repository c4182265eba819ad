/// Counts the time since the baseline was last given, for the ways that the policy allows only `within` some time of that.
///
/// It counts as the offline window does: by whichever clock shows the most, and not at all once the clock is turned back.
package struct BaselineTimer {
    /// How far the count may run ahead of what is stored, so that one unlock does not write it several times.
    private static let unsavedTime = Duration.seconds(60)

    let headers: HeaderKeeper

    /// Starts the count anew. If that cannot be stored, the old count goes on, which is the safe side.
    func restart() {
        guard headers.latest.loaded?.header.policy.hasTimeLimits != false else { return }
        try? headers.withHeader { loaded in
            guard loaded.header.policy.hasTimeLimits else { return }
            let powered = try loaded.device.poweredTime(for: loaded.header.binding)
            try loaded.edit { $0.sinceBaseline = Freshness(checkedInAt: headers.clock.now(), powered: powered) }
        }
    }

    /// Throws `refused` if the way has a time limit, and that has passed.
    func check(_ way: Way, isUnattended: Bool = false) throws {
        guard headers.latest.loaded?.header.policy.hasTimeLimits != false else { return }
        try headers.withHeader { loaded in
            let count = try advance(&loaded)
            guard let expiry = loaded.header.expiry(of: way, isUnattended: isUnattended, after: count) else { return }
            // So that setting the clock back does not undo it.
            try? loaded.edit { $0.sinceBaseline = count }
            throw expiry
        }
    }

    /// Writes the count down, so that a reboot does not forget it. Best effort.
    package func save() {
        guard headers.latest.loaded?.header.policy.hasTimeLimits == true else { return }
        _ = try? headers.withHeader(advance)
    }

    private func advance(_ loaded: inout LoadedHeader) throws -> Freshness? {
        guard let stored = loaded.header.sinceBaseline else { return nil }
        let now = headers.clock.now()
        let powered = stored.bootID == now.bootID ? nil : try loaded.device.poweredTime(for: loaded.header.binding)
        let count = stored.advanced(to: now, powered: powered)
        if count.elapsed > stored.elapsed + Self.unsavedTime { try? loaded.edit { $0.sinceBaseline = count } }
        return count
    }
}

extension Freshness {
    func advanced(to now: ClockReading, powered: Duration? = nil) -> Freshness {
        var count = self
        count.advance(to: now, powered: powered, limit: .seconds(Limits.policyDays * 86400))
        return count
    }
}

extension Header {
    /// The error for a way whose time limit has passed. Otherwise nil.
    func expiry(of way: Way, isUnattended: Bool = false, after count: Freshness?) -> MortiseError? {
        guard let limit = policy.timeLimit(of: way, isUnattended: isUnattended) else { return nil }
        if let count, count.lapse == nil, count.elapsed < limit { return nil }
        let cause = count?.lapse == nil ? "" : " The clock has been changed since, so the time cannot be told."
        return MortiseError(
            .refused,
            "\"\(way)\" opens the vault only within \(limit.secondsRoundedUp.asTimeSpan) of the last use of the "
                + "\(policy.baseline).\(cause)", remedy: .useWay(mainWay.description))
    }
}
