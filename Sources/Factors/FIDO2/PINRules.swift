/// Which keys one user of a shared agent may use. The agent itself can open every key.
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

/// Rules that keep anyone but a key's owner from using up its PIN tries.
struct PINRules {
    /// Anyone can type at a login prompt, so a login never uses the key's last tries.
    private static let triesKeptFromLogins = 3

    let isLogin: Bool
    /// Nil where the agent has no more access than its user.
    let access: KeyAccess?

    /// Throws unless the user may open this key. Logins are exempt: there is no session yet, and root chose their keys.
    func checkAccess(to key: Device) throws(KeyError) {
        guard let access, !isLogin, let path = key.devicePath, !access.mayOpen(path) else { return }
        throw .noPermission(path: path)
    }

    /// Throws if another user has enrolled this key, before a new enrolment sends it a PIN.
    ///
    /// Only forwarded keys are checked, since a socket does not show who is sitting at the key.
    func checkNotOtherUsers(_ key: Device) throws(KeyError) {
        guard let access, key.devicePath == nil else { return }
        for credential in access.othersStates().compactMap({ try? Credential(state: $0) }) {
            let refusal = try key.refusal(toProve: credential)
            let isAlike = ModelMatch(of: key.modelInfo, to: credential.madeBy) == .sameSerial
            let mayHide = credential.traits.contains(.hidden) || refusal != .noCredential
            if refusal == nil || isAlike && mayHide { throw .otherUsersKey }
        }
    }

    /// Throws unless a key that has this many tries left may be sent a PIN.
    func check(triesLeft: Int?) throws(KeyError) {
        if triesLeft == 0 { throw .pinBlocked }
        if isLogin, triesLeft ?? 0 <= Self.triesKeptFromLogins { throw .lastTriesKept }
    }

    /// Throws if the answer at a login is more likely a mistyped password than this credential's PIN.
    func check(_ pin: KeyPIN, for credential: Credential?) throws(KeyError) {
        if isLogin, credential?.traits.contains(.numericPIN) == true, !pin.isNumeric { throw .nonNumericPIN }
    }
}
