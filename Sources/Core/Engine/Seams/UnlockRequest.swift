/// What a strong factor is told when any of its enrolments would do.
public struct UnlockRequest {
    /// The enrolments that may be used, oldest first. At a login, these are only the ones that root has tied.
    public let enrollments: [(label: String, state: [UInt8])]

    /// Whether the person asked for this factor, or no other way comes after it.
    ///
    /// If not, it is only being offered, as it always is at a login, and must not keep the next way waiting.
    public let isNeeded: Bool

    /// The way to the person.
    public let conversation: any Conversation

    /// Whether the request has come through PAM, where anyone can reach the prompt.
    public var isLogin = false

    /// The states of this kind's enrolments that have answered already, in a way that takes several. Pass over a device
    /// that holds one of them.
    public var usedStates: [[UInt8]] = []

    /// Call this with the used enrolment's new state, if the use has shown something about its device. The secret must
    /// stay the same.
    public var noteState: ([UInt8]) -> Void = { _ in }

    /// Makes a request. The vault does this; so may a factor's tests.
    public init(enrollments: [(label: String, state: [UInt8])], isNeeded: Bool, conversation: any Conversation) {
        self.enrollments = enrollments
        self.isNeeded = isNeeded
        self.conversation = conversation
    }
}

/// Has the person use a device that was found. Returns its enrolment's place in the request, and its secret.
public typealias PreparedUnlock = () throws -> (index: Int, secret: Secret)
