import Synchronization

/// Tracks which enrolments of stateful factors are in use, so that two unlocks at once cannot strand one.
///
/// If a device is asked twice with one state, it may remember only one of the two states that it offers next, and nobody
/// can tell which. So where two uses overlap, neither's new state is stored. The old one must still be accepted.
final class StateClaims: Sendable {
    fileprivate struct Use {
        var claims = 0
        var hasOverlapped = false
    }

    fileprivate let uses = Mutex<[String: Use]>([:])

    /// For an enrolment whose state is known to change, it waits a little for another use to end. `check` can cancel that.
    func claim(_ enrollment: Enrollment, checking check: () throws -> Void) throws -> StateClaim {
        let deadline = Machine.uptime + (enrollment.hasChangingState ? Limits.Wait.changingState : .zero)
        while !take(enrollment.id, evenIfInUse: Machine.uptime >= deadline) {
            try check()
            Machine.pause(milliseconds: 5)
        }
        return StateClaim(on: enrollment.id, in: self)
    }

    private func take(_ id: String, evenIfInUse: Bool) -> Bool {
        uses.withLock { uses in
            guard uses[id] == nil || evenIfInUse else { return false }
            uses[id] = Use(claims: (uses[id]?.claims ?? 0) + 1, hasOverlapped: uses[id] != nil)
            return true
        }
    }
}

/// One use of an enrolment, from before its state is read until this is released.
final class StateClaim {
    private let id: String
    private let claims: StateClaims

    fileprivate init(on id: String, in claims: StateClaims) {
        self.id = id
        self.claims = claims
    }

    deinit {
        claims.uses.withLock { uses in
            uses[id]?.claims -= 1
            if uses[id]?.claims == 0 { uses[id] = nil }
        }
    }

    var hasOverlapped: Bool { claims.uses.withLock { $0[id]?.hasOverlapped } == true }
}
