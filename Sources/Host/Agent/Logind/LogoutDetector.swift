import Glibc

/// Detects that a personal agent's user has logged out, by surveying logind's sessions.
///
/// No PAM line tells a personal agent of a logout, so this is how it knows when to lock.
final class LogoutDetector {
    /// A session of these classes has no person at it.
    private static let unattendedClasses = ["background", "manager", "greeter", "lock-screen", "none"]

    let uid: uid_t
    /// Whether something has happened that the last survey did not see.
    var isSurveyDue = true
    /// The paths of the user's sessions whose state the current survey has yet to fetch.
    private(set) var unasked: [String] = []
    private var wasLoggedIn = false

    init(uid: uid_t) { self.uid = uid }

    /// Starts a survey. Returns whether that already shows the user to have just logged out.
    func survey(_ sessions: [String]) -> Bool {
        unasked = sessions
        return concludesLogout
    }

    /// Takes the properties of the last session in `unasked`. Returns whether the user has just logged out.
    func handle(state: String?, class name: String?) -> Bool {
        guard let state, state != "closing", !Self.unattendedClasses.contains(where: (name ?? "").hasPrefix) else {
            _ = unasked.popLast()
            return concludesLogout
        }
        wasLoggedIn = true
        unasked = []
        return false
    }

    /// A user who has had no session, as under cron, has not logged out.
    private var concludesLogout: Bool { unasked.isEmpty && exchange(&wasLoggedIn, with: false) }
}
