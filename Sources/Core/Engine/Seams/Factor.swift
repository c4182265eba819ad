/// One means of unlocking a vault: something that yields the same secret again and again.
///
/// A factor never sees the vault's key. Stretching, device binding, throttling, combination and rotation are the
/// vault's job. The vault holds no lock while it calls a factor, and may call one from several threads at once.
public protocol Factor: Sendable {
    /// The name by which policies and stored vaults know this factor. It must never change.
    var kind: Kind { get }

    /// Whether the secret could be guessed.
    var strength: Strength { get }

    /// What people call it, and so the default label of an enrolment: "Security key".
    var title: String { get }

    /// Whether a person must touch, type or approve something each time. A key file or a network server needs nobody.
    ///
    /// A factor that needs nobody never logs in or releases a `fresh` key. It is used only when it is named, beside
    /// another factor, or where the policy says `unattended`.
    var needsPerson: Bool { get }

    /// Makes a new secret, and whatever ``derive(state:asking:)`` needs to get it again.
    ///
    /// The state must not reveal the secret. A strong secret has at least 32 bytes.
    func enroll(_ request: EnrollmentRequest) throws -> (secret: Secret, state: [UInt8])

    /// Returns the secret that was enrolled with `state`.
    ///
    /// Answers arrive normalised to NFC. Right after ``enroll(_:)`` this is called once as a test, in which a
    /// repeated prompt gets the answer that it had. Report trouble with a ``FactorError``; any other error counts as `broken`.
    func derive(state: [UInt8], asking: any Conversation) throws -> Secret

    /// Returns quickly, without troubling the person, if the enrolment could be used now. Throws if not.
    ///
    /// This picks among enrolments and ways. An enrolment that is asked for by name is tried whatever it says.
    func probe(state: [UInt8]) throws

    /// Looks for the devices of several enrolments at once, so that the person can use whichever they like.
    ///
    /// A strong factor is asked this first. Unless it returns nil, it stands in for ``probe(state:)`` and
    /// ``derive(state:asking:)``. It throws if no enrolment could be used now, and troubles the person only if one is
    /// needed. What it returns is run at most once, on the same thread, and cannot report an enrolment invalidated.
    func prepare(_ request: UnlockRequest) throws -> PreparedUnlock?

    /// The options that an enrolment really has, defaults included, for a policy that fixes them later.
    func options(of state: [UInt8]) -> [String: String]

    /// Releases whatever an enrolment holds outside the vault, now that it is gone. Best effort.
    func forget(state: [UInt8])
}

extension Factor {
    /// By default, the kind.
    public var title: String { kind.description }

    /// By default it does.
    public var needsPerson: Bool { true }

    /// By default an enrolment can always be used.
    public func probe(state: [UInt8]) throws {}

    /// By default the vault probes the enrolments, and tries them one after another.
    public func prepare(_ request: UnlockRequest) throws -> PreparedUnlock? { nil }

    /// By default an enrolment has just the options that it was made with.
    public func options(of state: [UInt8]) -> [String: String] { [:] }

    /// By default there is nothing to release.
    public func forget(state: [UInt8]) {}

    /// The title as it reads within a sentence: "password", but "PIN".
    var noun: String {
        title.dropFirst().contains(where: \.isUppercase) ? title : title.prefix(1).lowercased() + title.dropFirst()
    }
}
