/// Whose keys one user of a shared agent may reach. The agent itself can open every key.
@_spi(Agent) public struct KeyAccess: Sendable {
    /// Whether the user could open this device without the agent.
    let mayOpen: @Sendable (_ path: String) -> Bool
    /// The states of the other users' enrolments.
    let othersStates: @Sendable () -> [[UInt8]]

    /// Makes the rules of one user.
    public init(mayOpen: @escaping @Sendable (String) -> Bool, othersStates: @escaping @Sendable () -> [[UInt8]]) {
        self.mayOpen = mayOpen
        self.othersStates = othersStates
    }
}

/// What keeps anyone but a key's owner from using up its PIN tries.
struct PINRules {
    /// Anyone can reach a login's prompt, so these are left for the owner to use elsewhere.
    private static let triesKeptFromLogins = 3

    let isLogin: Bool
    /// Nil where the agent has no more access than its user.
    let access: KeyAccess?

    /// Throws unless the user may use this key at all. A login has no session yet, and its keys are root's choice.
    func checkAccess(to key: Device) throws(Fault) {
        guard let access, !isLogin, let path = key.devicePath, !access.mayOpen(path) else { return }
        throw .noPermission(path: path)
    }

    /// Throws if a key that is about to get a PIN for its enrolment is another user's.
    ///
    /// This is for forwarded keys, whose sockets do not show who is sitting at them.
    func checkNotAnothers(_ key: Device) throws(Fault) {
        guard let access, key.devicePath == nil else { return }
        for credential in access.othersStates().compactMap({ try? Credential(state: $0) }) {
            let refusal = try key.refusal(toProve: credential)
            let isAlike = ModelMatch(of: key.modelInfo, to: credential.maker) == .sameMark
            let mayHide = credential.traits.contains(.hidden) || refusal != .noCredential
            if refusal == nil || isAlike && mayHide { throw .anothersKey }
        }
    }

    /// Throws unless a key that has this many tries left may be sent a PIN.
    func check(triesLeft: Int?) throws(Fault) {
        if triesLeft == 0 { throw .pinBlocked }
        if isLogin, triesLeft ?? 0 <= Self.triesKeptFromLogins { throw .lastTriesKept }
    }

    /// Throws if the answer at a login is more likely a mistyped password than this credential's PIN.
    func check(_ pin: KeyPIN, for credential: Credential?) throws(Fault) {
        if isLogin, credential?.traits.contains(.numericPIN) == true, !pin.isNumeric { throw .unlikePIN }
    }
}
