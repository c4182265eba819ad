// What a policy makes of each kind, and the enrolments that it bans.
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
        Set(unlockWith.flatMap(\.kinds) + recoverWith.flatMap(\.kinds) + factorOptions.keys).sorted {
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
    package var fallbacks: [Kind] { managed == nil || unlockWith.contains { $0.kinds == [recovery] } ? [recovery] : [] }

    /// The reason why the policy forbids an enrolment with these properties. Nil if it allows one.
    package func ban(on kind: Kind, _ strength: Strength, options: [String: String], on device: DeviceProtection)
        -> MortiseError?
    {
        if kind == accountPassword, kind != baseline {
            return MortiseError(
                .refused, "A vault for single sign-on cannot have a password.",
                remedy: .advice("Its passcode takes the password's place."))
        }
        let isListed = unlockWith.contains { $0.isAnyKind ? isAnyKind(kind, strength) : $0.kinds.contains(kind) }
        guard isListed || fallbacks.contains(kind) || recoverWith.contains(where: { $0.holds(kind) }) else {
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

    package func checkDevice(_ device: DeviceProtection) throws {
        guard requireHardwareKey, device == .software else { return }
        throw MortiseError(
            .refused,
            "The policy's \"requireHardwareKey\" asks for a hardware device key, so the vault cannot have a software one.",
            remedy: managed == nil ? .doWithoutHardware : change
        )
    }
}
