// What a policy allows: its ways, its main way and the enrolments that it bans.
extension Policy {
    /// How many former versions of a document are kept. Documents are large, so it is at most 3.
    package var keepDocumentVersions: Int { min(3, keepVersions) }

    package var signIn: SignIn { statedSignIn ?? .password }

    package var baseline: Kind { signIn.baseline }

    package var idleLock: Duration? { idleLockSeconds.map { .seconds($0) } }

    package var recovery: Kind { "recovery" }

    /// The kind whose secret may also be the account's password. It follows a login and never vouches for one.
    package var accountPassword: Kind { SignIn.password.baseline }

    package var namedKinds: [Kind] {
        Set(unlockWith.compactMap(\.way).flatMap(\.kinds) + factorOptions.keys).sorted {
            $0.description < $1.description
        }
    }

    package func minimumLength(of kind: Kind) -> Int {
        [SignIn.password.baseline: minPasswordLength, SignIn.sso.baseline: minPasscodeLength][kind] ?? 1
    }

    package func isQuick(_ kind: Kind, _ strength: Strength) -> Bool { strength == .guessable && kind != baseline }

    /// Whether `way` is enough to change the vault. A tap or a PIN alone is not.
    package func isProof(_ way: Way) -> Bool { way.holds(baseline) || way.holds(recovery) }

    /// Whether an enrolment of `kind` can vouch for a login. The recovery key does only where the line asks for that.
    package func canVouch(_ kind: Kind) -> Bool { kind != accountPassword && kind != recovery }

    /// Whether a wrapper of `kind` may be destroyed with no successor. The baseline's and the recovery key's never are.
    package func canBeInvalidated(_ kind: Kind) -> Bool { kind != baseline && kind != recovery }

    /// The kinds that a vault must have besides its main way: the recovery key, unless an authority does without.
    package var fallbacks: [Kind] { managed == nil || unlockWith.contains(.way(Way([recovery]))) ? [recovery] : [] }

    /// Whether `*` includes this kind. An authority's policy must list quick factors and the recovery key by name.
    private func isAnyKind(_ kind: Kind, _ strength: Strength) -> Bool {
        managed == nil || !(isQuick(kind, strength) || kind == recovery)
    }

    /// The allowed ways that can be made of these kinds, in the policy's order.
    package func ways(among factors: [(kind: Kind, strength: Strength)]) -> [Way] {
        let kinds = factors.map(\.kind)
        let alone = factors.filter(isAnyKind).map { Way([$0.kind]) }
        let listed = unlockWith.flatMap { entry in entry.way.map { [$0] } ?? alone }
        return (listed + fallbacks.map { Way([$0]) }).reduce(into: []) { ways, way in
            if way.kinds.allSatisfy(kinds.contains), !ways.contains(way) { ways.append(way) }
        }
    }

    /// The first way that holds the baseline and no quick factor.
    package func mainWay(strengthOf strength: (Kind) throws -> Strength) throws -> Way {
        for entry in unlockWith {
            guard case .way(let way) = entry else { return Way([baseline]) }
            if way.holds(baseline), try !way.kinds.contains(where: { isQuick($0, try strength($0)) }) { return way }
        }
        throw MortiseError(
            .badInput, "The policy's \"unlockWith\" has no way that holds \"\(baseline)\" and no quick factor.",
            remedy: .advice("Add \"\(baseline)\" to it, alone or combined with a strong factor."))
    }

    /// The reason why the policy forbids an enrolment with these properties. Nil if it allows one.
    package func ban(on kind: Kind, _ strength: Strength, options: [String: String], on device: DeviceProtection)
        -> MortiseError?
    {
        if kind == accountPassword, kind != baseline {
            return MortiseError(
                .refused, "A vault for single sign-on cannot have a password.",
                remedy: .advice("Its passcode takes the password's place."))
        }
        let isListed = unlockWith.contains { $0.way?.holds(kind) ?? isAnyKind(kind, strength) }
        guard isListed || fallbacks.contains(kind) else {
            return MortiseError(.refused, "The policy lists no way that holds \"\(kind)\".", remedy: change)
        }
        if isQuick(kind, strength), device == .software, !allowSoftwarePIN {
            return MortiseError(
                .refused,
                "A quick factor such as \"\(kind)\" needs a hardware device key, or \"allowSoftwarePIN\": true in the "
                    + "policy: with a software key, whoever copies the disk can guess it without limit.",
                remedy: managed == nil ? .bindToHardware : change)
        }
        for (key, value) in (factorOptions[kind] ?? [:]).sorted(by: <) where options[key] != value {
            return MortiseError(.refused, "The policy requires \(key)=\(value) for \"\(kind)\".", remedy: change)
        }
        return nil
    }

    private var change: Remedy { managed == nil ? .changePolicy : .askAdministrator }

    /// The policy that follows this one in the same vault, whose sign-in method can never change.
    package func replaced(by other: Policy?) throws -> Policy {
        var next = other ?? self
        guard next.statedSignIn ?? signIn == signIn else {
            throw MortiseError(
                .refused, "The vault's \"signIn\" is \"\(signIn.rawValue)\", which was fixed when it was made.",
                remedy: .advice("Leave that key out of the policy."))
        }
        next.statedSignIn = signIn
        return next
    }

    /// Throws unless the ways suit the sign-in method.
    package func checkWays() throws {
        // A recovery key has no options, so requiring any would forbid it and leave it without a wrapper.
        guard factorOptions[recovery]?.isEmpty != false else {
            throw MortiseError(
                .badInput, "The policy's \"factorOptions\" names the recovery key, which takes none.",
                remedy: .advice("Remove them. The recovery key always opens the vault."))
        }
        for case .way(let way) in unlockWith {
            if way.holds(recovery), way.kinds.count > 1 {
                throw MortiseError(
                    .badInput, "The policy combines the recovery key with another factor, in \"\(way)\".",
                    remedy: .advice("Remove that way. The recovery key is always a way by itself."))
            }
            if way.holds(accountPassword), accountPassword != baseline {
                throw MortiseError(
                    .badInput, "The policy lists \"\(way)\", but a vault for single sign-on has no password.",
                    remedy: .advice("Write \"\(baseline)\" in its place."))
            }
        }
    }

    package func checkDevice(_ device: DeviceProtection) throws {
        guard requireHardwareKey, device == .software else { return }
        throw MortiseError(
            .refused,
            "The policy's \"requireHardwareKey\" asks for a hardware device key, so the vault cannot have a software one.",
            remedy: managed == nil ? .doWithoutHardware : change
        )
    }
}
