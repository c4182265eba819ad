/// Why a request ended without the agent's verdict.
enum Fault: Error {
    case noAgent
    case agentIsNotRoot
    case timedOut
    case hungUp
    case otherVersion
    case malformed
    case endless
    case tooLong
    case conversationFailed
    case interrupted
    case outOfMemory
    case noRandomness
    case userLookUpFailed

    var explanation: CText {
        switch self {
        case .noAgent: "no agent listens on the socket"
        case .agentIsNotRoot: "the process that listens on the socket is not root's"
        case .timedOut: "the agent did not answer in time"
        case .hungUp: "the agent closed the connection"
        case .otherVersion: "the agent is of another version, so restart it"
        case .malformed: "the agent sent something that is not its protocol"
        case .endless: "the agent sent too many frames"
        case .tooLong: "a name or a secret is too long"
        case .conversationFailed: "the host gave no answer to a prompt"
        case .interrupted: "the person pressed Ctrl-C"
        case .outOfMemory: "there is not enough memory"
        case .noRandomness: "the kernel gave no random bytes"
        case .userLookUpFailed: "the system could not look the user up"
        }
    }

    /// Whether the administrator should hear of it without having asked for `debug`.
    var needsAttention: Bool {
        switch self {
        case .noAgent, .tooLong, .conversationFailed, .interrupted: false
        case .agentIsNotRoot, .timedOut, .hungUp, .otherVersion, .malformed, .endless: true
        case .outOfMemory, .noRandomness, .userLookUpFailed: true
        }
    }
}
