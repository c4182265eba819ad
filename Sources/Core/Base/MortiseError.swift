/// Why an operation on a vault failed. Branch on ``code``, or more finely on ``cause``; show ``message``.
public struct MortiseError: Error, Equatable, Sendable, CustomStringConvertible {
    /// The sort of failure. Its raw value is the exit status of the `mortise` command.
    @nonexhaustive(warn) public enum Code: UInt8, Sendable {
        /// Anything that no other code covers.
        case failed = 1
        /// Bad usage, a bad file or policy, or input that cannot be valid.
        case badInput = 2
        /// A secret was checked, and is wrong.
        case wrongSecret = 3
        /// A delay is running, or a device is blocked.
        case wait = 4
        /// A managed vault must reach its authority first.
        case reconnect = 5
        /// There is no vault.
        case unenrolled = 6
        /// A factor, the device key or the vault cannot be used here and now.
        case unavailable = 7
        /// Stored state is damaged or was tampered with.
        case damaged = 8
        /// The vault is locked, or there is nobody to ask.
        case inputNeeded = 9
        /// The policy does not allow it.
        case refused = 10
        /// There is no such record, field, document or key.
        case notFound = 11
        /// The person backed out, or a lock came first.
        case cancelled = 130
    }

    /// The sort of failure.
    public let code: Code

    /// What exactly went wrong.
    public let cause: Cause

    /// The cause, in whole sentences. It never holds a secret, but may name a record.
    public let message: String

    package let remedy: Remedy?

    /// What the person can do next, where a factor or the vault has words for it that suit any app.
    public var advice: String? {
        switch remedy {
        case .advice(let text): text
        case .absent(let text), .absentInRecovery(let text): text
        default: nil
        }
    }

    /// Makes an error, as a ``Conversation`` does to report `cancelled` or `inputNeeded`.
    public init(_ code: Code, _ message: String) { self.init(code, message, remedy: nil) }

    package init(_ code: Code, _ message: String, remedy: Remedy?, cause: Cause = .other) {
        self.code = code
        self.cause = cause
        self.message = message
        self.remedy = remedy
    }

    package init(_ code: Code, _ message: String, advice: String) { self.init(code, message, remedy: .advice(advice)) }

    /// `error` itself if it is one of these, and otherwise a general failure that describes it.
    package init(_ error: any Error) {
        self =
            switch error {
            case let error as MortiseError: error
            case DeviceKeyError.unanswered(let cause): cause
            case DeviceKeyError.lost(let reason):
                MortiseError(.unavailable, reason, remedy: .recover, cause: .deviceKeyLost)
            case let error as any DiskError where error.isDiskFull:
                MortiseError(.failed, "\(error)", remedy: .freeSpace, cause: .diskFull)
            default: MortiseError(.failed, "\(error)")
            }
    }

    /// The same failure with a sentence before or after its message.
    package func explained(before: String? = nil, after: String? = nil) -> MortiseError {
        let message = [before, message, after].compactMap { $0 }.joined(separator: " ")
        return MortiseError(code, message, remedy: remedy, cause: cause)
    }

    package func with(remedy: Remedy) -> MortiseError { MortiseError(code, message, remedy: remedy, cause: cause) }

    /// The same as ``message``.
    public var description: String { message }
}

/// An error of the platform's, which may mean that a disk is full.
package protocol DiskError: Error {
    var isDiskFull: Bool { get }
}
