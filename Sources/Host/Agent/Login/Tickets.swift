import Glibc
import MortiseCore
import Synchronization

/// What the agent holds between two steps of one user's logins. A ticket works once, and only for the UID that got it.
final class Tickets: Sendable {
    enum Claim {
        /// A password that nobody has checked, from a login that the host has yet to confirm.
        case password(Secret)
        /// The key that tied factors have unwrapped, for a login that the host has yet to confirm.
        case key(PendingUnlock)
        /// The login has unlocked the vault.
        case proof(FormerLock)
    }

    /// How far the vault was locked before a login, which a refusal of that login goes back to.
    enum FormerLock {
        case none
        case locked(keepingSessionKeys: Bool, allowingUnattended: Bool)
    }

    private let held = Mutex<[(ticket: Secret, claim: Claim, holder: uid_t, expiry: Duration)]>([])

    func issue(_ claim: Claim, to holder: uid_t) -> Secret {
        let ticket = Secret.random(count: 24).base64
        held.withLock {
            $0 = $0.suffix(Limits.ticketsPerUser - 1) + [(ticket, claim, holder, Machine.uptime + Limits.ticketLife)]
        }
        return ticket
    }

    func redeem(_ ticket: Secret, for holder: uid_t) -> Claim? {
        expire()
        return held.withLock { held in
            held.firstIndex { $0.ticket.matches(ticket) && $0.holder == holder }.map { held.remove(at: $0).claim }
        }
    }

    /// Drops every ticket that could unlock the vault.
    func wipeSecrets() {
        held.withLock { $0.removeAll { if case .proof = $0.claim { false } else { true } } }
    }

    /// Wipes expired tickets. Returns the time until the next one expires, or nil if none is left.
    @discardableResult
    func expire() -> Duration? {
        held.withLock { held in
            guard !held.isEmpty else { return nil }
            let now = Machine.uptime
            held.removeAll { $0.expiry <= now }
            return held.first.map { $0.expiry - now }
        }
    }
}
