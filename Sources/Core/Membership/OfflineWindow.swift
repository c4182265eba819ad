/// How much longer a managed vault may open offline, or why it no longer may. It needs no disk and no network.
package struct OfflineWindow: Equatable, Sendable {
    package var freshness: Freshness
    /// The offline window.
    package let length: Duration
    /// How long after the check-in a sign-in is due.
    let signInAfter: Duration?
    /// Why the vault cannot follow its authority at all.
    package var obstacle: MortiseError?

    package init(freshness: Freshness, length: Duration, signInAfter: Duration?, obstacle: MortiseError? = nil) {
        self.freshness = freshness
        self.length = length
        self.signInAfter = signInAfter
        self.obstacle = obstacle
    }

    package var limit: Duration { min(length, signInAfter ?? length) }

    package var left: Duration { max(.zero, limit - freshness.elapsed) }

    package mutating func advance(to now: ClockReading, powered: Duration? = nil) {
        freshness.advance(to: now, powered: powered, limit: limit)
    }

    /// Nil while the vault is fresh.
    package var staleness: MortiseError? {
        func stale(_ reason: String, _ remedy: Remedy, cause: MortiseError.Cause = .checkInNeeded) -> MortiseError {
            MortiseError(.reconnect, reason, remedy: remedy, cause: cause)
        }
        if let obstacle { return obstacle }
        switch freshness.lapse {
        case .clockTurnedBack:
            return stale("This machine's clock was turned back, so the time offline cannot be told.", .setClock)
        case .clockJumpedAhead:
            return stale("This machine's clock jumped ahead, past the end of the vault's offline window.", .setClock)
        case .olderCopy:
            return stale("An older copy of this vault was put back, so the time offline cannot be told.", .checkIn)
        case .inconsistent:
            return stale("The vault's record of the time offline does not fit this machine's boot clock.", .checkIn)
        case nil: break
        }
        if let signInAfter, freshness.elapsed >= signInAfter {
            return stale("The vault's authority asks you to sign in again.", .signIn, cause: .signInNeeded)
        }
        guard freshness.elapsed >= length else { return nil }
        return stale(
            "The vault's offline window has ended: it has not reached its authority for "
                + "\(length.secondsRoundedUp.asTimeSpan).", .checkIn)
    }

    /// What an unlock says in the last fifth of the window.
    package var warning: String? {
        guard staleness == nil, left * 5 <= length else { return nil }
        let step = limit < length ? "you sign in again" : "it reaches its authority"
        return "The vault expires in \(left.secondsRoundedUp.asTimeSpan), unless \(step) before then."
    }
}
