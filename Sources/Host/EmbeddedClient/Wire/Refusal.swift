/// Why the agent failed a request. The numbers are `MortiseError.Code`'s.
enum Refusal: UInt8 {
    case other = 1
    case badInput = 2
    case wrongSecret = 3
    case wait = 4
    case reconnect = 5
    case unenrolled = 6
    case unavailable = 7
    case damaged = 8
    case inputNeeded = 9
    case refused = 10
    case notFound = 11
    case cancelled = 130

    /// Logged instead of the agent's message, which may quote a password that was typed as a user name.
    var explanation: CText {
        switch self {
        case .badInput: "there is no such user, or the input cannot be valid"
        case .wrongSecret: "the secret is wrong"
        case .wait: "a delay is running"
        case .reconnect: "the vault is stale or revoked, or a sign-in is due"
        case .unenrolled: "the user has no vault"
        case .unavailable: "the vault or a factor is unavailable"
        case .refused:
            "no tied factor is present, the account is locked, following is paused, or the caller may not ask"
        case .other, .damaged, .inputNeeded, .notFound, .cancelled: "the request failed or was cancelled"
        }
    }
}
