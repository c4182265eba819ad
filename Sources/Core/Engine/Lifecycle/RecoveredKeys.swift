/// What the recovery key recovers from a vault whose header is unusable: its keys, its policy and its strong factors.
struct RecoveredKeys {
    let keys: VaultKeys
    /// Nil if it is damaged.
    let keyring: Keyring?
    /// The strong factors that go on working. None has a tie.
    private(set) var kept: [NewEnrollment] = []
    /// What the person should know before they go on.
    private(set) var notices: [(text: String, remedy: Remedy?)] = []

    init(_ rescue: RecoveryWrapper, account: AccountKey, droppingFactors: Bool) throws {
        let opened = try Self.unlessDamaged { try Keyring.open(rescue.payload, with: account, in: rescue.generation) }
        keyring = opened?.keyring
        // A record's head repeats its name, so the rotation that follows can do without the old index key.
        let keys = try opened?.keys ?? VaultKeys(rescue.generation, account: account, index: IndexKey())
        self.keys = keys
        let stored = try Self.unlessDamaged {
            try Recipients(sealed: rescue.otherFactors?.recipients ?? [], beside: rescue.payload, under: keys)
        }
        guard let policy = keyring?.policy, let recipients = keyring?.format1Recipients ?? stored else {
            notices = [("The list of factors is damaged. All but the recovery key are dropped.", nil)]
            return
        }
        let invalidated = rescue.otherFactors?.invalidated ?? []
        let others = recipients.all.filter {
            policy.canBeInvalidated($0.enrollment.kind) && !invalidated.contains($0.enrollment.id)
        }
        guard !droppingFactors else {
            note(others) { "As you asked, these factors will be dropped: \($0)." }
            return
        }
        let strong = others.filter { $0.enrollment.strength == .strong }
        note(others.filter { $0.enrollment.strength != .strong }) {
            "These factors were bound to the old device key, and will be dropped: \($0)."
        }
        guard recipients.hasStates else {
            note(strong, .enrollAgain) {
                "The vault was last unlocked by Mortise 0.1.0, which kept these factors' data under the old device key "
                    + "alone, so they will be dropped: \($0)."
            }
            return
        }
        kept = strong
        notices += Self.notices(ofKeeping: kept.map(\.enrollment))
    }

    /// What to tell someone who recovers a folder that may be an old one.
    static func notices(ofKeeping factors: [Enrollment]) -> [(text: String, remedy: Remedy?)] {
        guard !factors.isEmpty else { return [] }
        let kept =
            "These factors are kept, and need not be at hand: \(list(factors)). "
            + "None of them logs you in until root ties it again."
        let risk = "If this folder is an old copy, that list may have a factor that you have since lost or removed."
        return [(kept, nil), (risk, .dropOldFactors)]
    }

    private mutating func note(
        _ factors: [NewEnrollment], _ remedy: Remedy? = nil, _ sentence: (_ list: String) -> String
    ) {
        if !factors.isEmpty { notices.append((sentence(Self.list(factors.map(\.enrollment))), remedy)) }
    }

    private static func list(_ factors: [Enrollment]) -> String {
        factors.map { factor in
            let name = "\(factor.kind) \(factor.id)"
            return factor.label.isEmpty ? name : "\(name) (\(factor.label.quoted))"
        }.joined(separator: ", ")
    }

    /// Any other failure, such as a newer format or a lack of memory, must not cost the vault its factors.
    private static func unlessDamaged<Value>(_ open: () throws -> Value) throws -> Value? {
        do { return try open() } catch let error as MortiseError where [.damaged, .badInput].contains(error.code) {
            return nil
        }
    }
}
