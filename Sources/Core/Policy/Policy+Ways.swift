// The ways that a policy allows, and their conditions.
extension Policy {
    /// An enrolment, as far as the ways depend on it.
    package typealias Enrolled = (kind: Kind, strength: Strength)

    /// Whether `*` includes this kind.
    ///
    /// It leaves out the kinds of an entry that is not plain, or the entry would restrict nothing. An authority's policy
    /// must list quick factors and the recovery key by name.
    func isAnyKind(_ kind: Kind, _ strength: Strength) -> Bool {
        (managed == nil || !(isQuick(kind, strength) || kind == recovery))
            && !unlockWith.contains { !$0.isPlain && $0.kinds.contains(kind) }
    }

    /// The allowed ways that can be made of these enrolments, in the policy's order.
    package func ways(among enrolled: [Enrolled]) -> [Way] {
        let fallbacks = fallbacks.filter(enrolled.map(\.kind).contains).map { Way([$0]) }
        return (unlockWith.flatMap { ways(of: $0, among: enrolled) } + fallbacks).distinct
    }

    package func ways(of entry: WayEntry, among enrolled: [Enrolled]) -> [Way] {
        guard !entry.isAnyKind else { return enrolled.filter(isAnyKind).map { Way([$0.kind]) }.distinct }
        let kinds = enrolled.map(\.kind)
        return entry.ways.filter { $0.missing(from: kinds).isEmpty }
    }

    /// The first way that holds the baseline and no quick factor, and has no condition.
    ///
    /// An entry for any `k` of `n` may have several such ways. Then the first that is `enrolled` is taken, if one is.
    package func mainWay(among enrolled: [Kind] = [], strengthOf strength: (Kind) throws -> Strength) throws -> Way {
        for entry in unlockWith where !entry.isConditional {
            if entry.isAnyKind, isAnyKind(baseline, .guessable) { return Way([baseline]) }
            let ways = entry.ways.filter { $0.holds(baseline) }
            let complete = ways.filter { $0.missing(from: enrolled + [baseline]).isEmpty }
            for way in complete + ways where try !way.kinds.contains(where: { isQuick($0, try strength($0)) }) {
                return way
            }
        }
        throw MortiseError(
            .badInput, "The policy's \"unlockWith\" has no way that holds \"\(baseline)\" and no quick factor.",
            remedy: .advice("Add \"\(baseline)\" to it, alone or combined with a strong factor."))
    }

    /// The ways that are tried with nobody there.
    package var unattendedWays: [Way] { unlockWith.filter(\.isUnattended).flatMap(\.ways).distinct }

    package var hasTimeLimits: Bool { unlockWith.contains { $0.withinSeconds != nil } }

    /// For how long after the baseline was last given `way` works. Nil if any entry allows it for good.
    package func timeLimit(of way: Way, isUnattended: Bool = false) -> Duration? {
        guard hasTimeLimits else { return nil }
        let limits = unlockWith.filter { $0.ways.contains(way) && ($0.isUnattended || !isUnattended) }.map(
            \.withinSeconds)
        return limits.contains(nil) ? nil : limits.compactMap(\.self).max().map { .seconds($0) }
    }

    /// Throws unless the ways suit the sign-in method and the recovery key.
    package func checkWays() throws {
        // A recovery key has no options, so requiring any would forbid it and leave it without a wrapper.
        guard factorOptions[recovery]?.isEmpty != false else {
            throw MortiseError(
                .badInput, "The policy's \"factorOptions\" names the recovery key, which takes none.",
                remedy: .advice("Remove them. The recovery key always opens the vault."))
        }
        for entry in unlockWith {
            for way in entry.ways { try check(way, isConditional: entry.isConditional) }
        }
        for way in recoverWith where way.holds(recovery) {
            throw MortiseError(
                .badInput, "The policy's \"recoverWith\" names the recovery key, in \"\(way)\".",
                remedy: .advice("Remove that way. The recovery key always opens a backup by itself."))
        }
    }

    private func check(_ way: Way, isConditional: Bool) throws {
        if way.holds(recovery), way.kinds.count > 1 || isConditional {
            let fault =
                isConditional
                ? "puts a condition on the recovery key"
                : "combines the recovery key with another factor, in \"\(way)\""
            throw MortiseError(
                .badInput, "The policy \(fault).",
                remedy: .advice("Remove that way. The recovery key is always a way by itself."))
        }
        if way.holds(accountPassword), accountPassword != baseline {
            throw MortiseError(
                .badInput, "The policy lists \"\(way)\", but a vault for single sign-on has no password.",
                remedy: .advice("Write \"\(baseline)\" in its place."))
        }
    }
}

extension Policy {
    /// The policy for a device of the first release, which knows only plain ways.
    ///
    /// A way with a condition or a repeated kind is left out. So is `*`, in favour of the built-in kinds that it stands
    /// for, since it could not leave any out. Only a main way that repeats a kind gets weaker: it is needed,
    /// so it takes each kind once.
    package func withPlainWays(mainWay: Way) -> Policy {
        guard !unlockWith.allSatisfy(\.isPlain) else { return self }
        let builtIn: [Enrolled] = [(baseline, .guessable), ("fido2", .strong)]
        let listed = unlockWith.filter { !$0.isConditional }.flatMap { entry in
            entry.isAnyKind ? ways(of: entry, among: builtIn) : entry.ways
        }
        let known = ([Way(mainWay.kinds.distinct)] + listed.filter { !$0.repeatsKind }).distinct
        var plain = self
        plain.unlockWith = known.prefix(Limits.ways).map { WayEntry(ways: [$0]) }
        return plain
    }
}
