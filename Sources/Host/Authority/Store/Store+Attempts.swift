import MortiseCore

/// A limit on tries. Each adds `cost` to a debt that time pays off, and none is taken while more than `spare` are owed.
struct RateLimit {
    fileprivate let kind: String
    fileprivate let subject: [UInt8]
    fileprivate let rate: (spare: Int, cost: Duration)

    /// It holds for a name that has no account too, so that a delay tells nothing.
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

    /// Throws unless a try may be made now, given when the debt will be paid.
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

    /// Counts a try, or throws `wait`, which must undo the transaction. Whoever charges or clears several takes the
    /// account's first, or two servers could deadlock.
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

    /// Each in a transaction of its own, so that this holds no row that a sign-in waits for.
    func sweepAttempts() throws {
        let now = Machine.wallTime
        for tag in try sql.all("SELECT tag FROM attempts WHERE clear_at < $1", now, read: { $0.bytes(0) }) {
            _ = try sql.writing { try sql.run("DELETE FROM attempts WHERE tag = $1 AND clear_at < $2", tag, now) }
        }
    }

    private func tag(of rateLimit: RateLimit) -> [UInt8] {
        keys.tag(.attemptTag, Array(rateLimit.kind.utf8), rateLimit.subject)
    }
}
