import MortiseCore

/// A leaky-bucket rate limit. Each try adds `cost` to a debt that time pays off, and at most `spare` tries may be owed.
struct RateLimit {
    fileprivate let kind: String
    fileprivate let subject: [UInt8]
    fileprivate let rate: (spare: Int, cost: Duration)

    /// It applies to unknown names too, so that a delay does not reveal which accounts exist.
    static func account(_ name: Name) -> RateLimit {
        RateLimit(kind: "failed sign-ins for this account", subject: name.bytes, rate: Limits.Server.missesPerAccount)
    }

    static func address(_ peer: Peer) -> RateLimit {
        RateLimit(
            kind: "failed sign-ins from this address", subject: peer.network, rate: Limits.Server.missesPerAddress)
    }

    static func invitations(_ peer: Peer) -> RateLimit {
        RateLimit(
            kind: "unfinished sign-ins from this address", subject: peer.network,
            rate: Limits.Server.invitationsPerAddress)
    }

    /// Throws unless a try is allowed now. `clearAt` is when the debt will be paid off.
    fileprivate func check(clearAt: Duration) throws {
        let delay = clearAt - Machine.wallTime - rate.cost * rate.spare
        guard delay > .zero else { return }
        throw MortiseError(
            .wait, "There have been too many \(kind).", advice: "Try again in \(delay.secondsRoundedUp.asTimeSpan).")
    }
}

extension Store {
    /// Throws `wait` as ``charge(_:)`` would, but writes nothing.
    func check(_ rateLimit: RateLimit) throws {
        let clearAt = try sql.one("SELECT clear_at FROM attempts WHERE tag = $1", tag(of: rateLimit)) { $0.time(0) }
        try rateLimit.check(clearAt: clearAt ?? .zero)
    }

    /// Counts a try, or throws `wait`, after which the transaction must roll back. When charging or clearing several
    /// limits, take the account's first, or two servers could deadlock.
    func charge(_ rateLimit: RateLimit) throws {
        let statement = """
            INSERT INTO attempts VALUES ($1, $2 + $3) ON CONFLICT (tag) DO UPDATE
            SET clear_at = CASE WHEN attempts.clear_at > $2 THEN attempts.clear_at ELSE $2 END + $3 RETURNING clear_at
            """
        let clearAt = try sql.one(statement, tag(of: rateLimit), Machine.wallTime, rateLimit.rate.cost) { $0.time(0) }
        try rateLimit.check(clearAt: (clearAt ?? .zero) - rateLimit.rate.cost)
    }

    /// Takes back one try.
    func refund(_ rateLimit: RateLimit) throws {
        try sql.run(
            "UPDATE attempts SET clear_at = clear_at - $1 WHERE tag = $2", rateLimit.rate.cost, tag(of: rateLimit))
    }

    func clear(_ rateLimit: RateLimit) throws { try sql.run("DELETE FROM attempts WHERE tag = $1", tag(of: rateLimit)) }

    /// Deletes paid-off debts, each in its own transaction, so that sign-ins do not wait for the sweep.
    func sweepAttempts() throws {
        let now = Machine.wallTime
        for tag in try sql.all("SELECT tag FROM attempts WHERE clear_at < $1", now, read: { $0.blob(0) }) {
            _ = try sql.writing { try sql.run("DELETE FROM attempts WHERE tag = $1 AND clear_at < $2", tag, now) }
        }
    }

    private func tag(of rateLimit: RateLimit) -> [UInt8] {
        keys.tag(.attemptTag, Array(rateLimit.kind.utf8), rateLimit.subject)
    }
}
