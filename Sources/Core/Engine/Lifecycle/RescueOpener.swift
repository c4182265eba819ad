/// Opens a backup, or a vault without its device key, with the recovery key or with one of the policy's spare ways.
package struct RescueOpener: VaultOperation {
    package struct OpenedRescue {
        package let account: AccountKey
        /// The recovery key's enrolment, for a new header.
        package let recovery: NewEnrollment
        /// The enrolments that have just served in a spare way.
        package var spares: [NewEnrollment] = []
    }

    package let engine: UnlockEngine
    private let rescue: RecoveryWrapper
    private let asking: GuardedConversation

    package init(engine: UnlockEngine, rescue: RecoveryWrapper, asking: GuardedConversation) {
        self.engine = engine
        self.rescue = rescue
        self.asking = asking
    }

    /// Whether `way` names anything but the recovery key.
    package static func isSpare(_ way: String?) -> Bool {
        way.map { Way(stored: $0) != Way([Policy().recovery]) } ?? false
    }

    /// `way` is kinds joined by "+". Without it, the recovery key is asked for.
    package func open(with way: String?) throws -> OpenedRescue {
        guard let way, Self.isSpare(way) else { return try openWithRecoveryKey() }
        return try open(withSpare: Way(stored: way))
    }

    private func openWithRecoveryKey() throws -> OpenedRescue {
        if let spare = rescue.spareWays.first, asking.isInteractive {
            asking.say(notice("If the recovery key is not at hand, \"\(spare)\" opens this too.", .useWay("\(spare)")))
        }
        let (account, publicKey) = try rescue.open(with: registry, asking: asking)
        return OpenedRescue(account: account, recovery: try kept(rescue.recovery, publicKey: publicKey))
    }

    private func open(withSpare way: Way) throws -> OpenedRescue {
        guard rescue.spareWays.contains(way) else {
            let ways = ["the recovery key"] + rescue.spareWays.map { "\"\($0)\"" }
            throw MortiseError(
                .refused,
                "This vault or backup does not open with \(way.description.quoted) on another machine: its policy's "
                    + "\"recoverWith\" did not list that, or too few such factors were enrolled.",
                remedy: .advice(
                    "It opens with \(ways.joined(separator: ", or ")). Name a way by its kinds, not by labels."))
        }
        var header = Header(
            generation: rescue.generation, protection: .software, binding: [], policy: Policy(), mainWay: way)
        header.enrollments = rescue.spares.map { spare in
            var named = spare
            named.label = "\(spare.kind) \(spare.id)"
            return named
        }
        let spares = header.spares(for: way)
        try checkStatesAreCurrent(of: spares)
        let route = Route(way.kinds.map { kind in spares.filter { $0.kind == kind } })
        guard route.way == way else { throw Header.damaged }
        var challenge = Challenge(engine: engine, header: header, asking: asking, purpose: .unlock)
        challenge.isOfThisVault = false
        let answers = try challenge.answers(to: challenge.steps(of: route, isNeeded: true))
        let account = try KeySplit.combine(answers, along: way, in: header)
        guard let recovery = try Keyring.open(rescue.payload, with: account, in: rescue.generation).keyring.recovery
        else {
            throw Keyring.damaged
        }
        return OpenedRescue(
            account: account, recovery: try kept(recovery.enrollment, publicKey: recovery.publicKey),
            spares: try zip(1..., answers).map { place, answer in
                try kept(answer.enrollment, publicKey: answer.pair.publicKey, number: answers.count > 1 ? place : nil)
            })
    }

    /// A device that is handed an old state may give up the one that the vault here depends on.
    private func checkStatesAreCurrent(of spares: [Enrollment]) throws {
        for current in (try? headers.header())?.enrollments ?? [] where current.hasChangingState {
            guard spares.contains(where: { $0.identity == current.identity && $0.state != current.state }) else {
                continue
            }
            throw MortiseError(
                .refused,
                "\(current.label.quoted) has changed its state since this backup, and trying the old one could spoil it.",
                remedy: .advice("Use the recovery key, or try a backup that is newer than its last use."))
        }
    }

    /// A wrapper authenticates only the identity, so neither a label nor a tie is taken from this unauthenticated copy.
    private func kept(_ enrollment: Enrollment, publicKey: [UInt8], number: Int? = nil) throws -> NewEnrollment {
        let label = try registry.require(enrollment.kind).title + (number.map { " \($0)" } ?? "")
        return NewEnrollment(enrollment: enrollment.afterMove(label: label), publicKey: publicKey)
    }
}
