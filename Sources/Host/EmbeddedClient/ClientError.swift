/// Why a request ended without an answer from the agent.
enum ClientError: Error {
    case noAgent
    case agentIsNotRoot
    case agentIsAnotherUsers
    case timedOut
    case hungUp
    case otherVersion
    case malformed
    case tooManyFrames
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
        case .agentIsAnotherUsers: "the process that listens on the socket is another user's"
        case .timedOut: "the agent did not answer in time"
        case .hungUp: "the agent closed the connection"
        case .otherVersion: "the agent is of another version, so restart it"
        case .malformed: "the agent sent something that is not its protocol"
        case .tooManyFrames: "the agent sent too many frames"
        case .tooLong: "a name or a secret is too long"
        case .conversationFailed: "the host gave no answer to a prompt"
        case .interrupted: "the person pressed Ctrl-C"
        case .outOfMemory: "there is not enough memory"
        case .noRandomness: "the kernel gave no random bytes"
        case .userLookUpFailed: "the system could not look the user up"
        }
    }

    /// Whether to log it as an error, even without the `debug` option.
    var needsAttention: Bool {
        switch self {
        case .noAgent, .tooLong, .conversationFailed, .interrupted: false
        case .agentIsNotRoot, .agentIsAnotherUsers: true
        case .timedOut, .hungUp, .otherVersion, .malformed, .tooManyFrames: true
        case .outOfMemory, .noRandomness, .userLookUpFailed: true
        }
    }
}
