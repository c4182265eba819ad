/// Why the agent failed a request, as far as the module tells reasons apart.
enum Refusal {
    case badInput, wrongSecret, wait, reconnect, unenrolled, unavailable, refused, other

    /// The numbers are those of `MortiseError.Code`.
    init(exitCode: UInt8) {
        switch exitCode {
        case 2: self = .badInput
        case 3: self = .wrongSecret
        case 4: self = .wait
        case 5: self = .reconnect
        case 6: self = .unenrolled
        case 7: self = .unavailable
        case 10: self = .refused
        default: self = .other
        }
    }

    /// For the log, in place of the agent's message: that may quote a password that was typed as a user's name.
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
        case .other: "the request failed or was cancelled"
        }
    }
}
