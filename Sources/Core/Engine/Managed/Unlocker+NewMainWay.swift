extension Unlocker {
    /// Opens a vault whose authority has chosen a main way that has no shares yet.
    ///
    /// Only the old main way can make up the key. Whatever the new one needs besides is then enrolled or shown, and
    /// the key is split anew. Unless all of that succeeds, this throws, and nothing is released.
    func switchToNewMainWay(of header: Header, named way: String?, for goal: UnlockPurpose, asking: GuardedConversation)
        throws
    {
        let old = header.asApplied.mainWay
        let new = header.mainWay
        if let way, ![old, new].contains(Way(stored: way)) {
            throw MortiseError(
                .refused, "The authority has changed the vault's main way, which takes one unlock with \"\(old)\".",
                remedy: .useWay(old.description))
        }
        asking.say("The authority has changed the vault's main way from \"\(old)\" to \"\(new)\".")
        let route = try RoutePlanner(header: header.asApplied, goal: goal).mainRoute()
        let oldChallenge = Challenge(engine: engine, header: header.asApplied, asking: asking, purpose: goal.stated)
        let given = try answer(route, by: oldChallenge, for: goal, underAppliedPolicy: true)

        let enroller = Enroller(engine: engine, header: try headers.header(), asking: asking)
        let enrolled = enroller.header.enrollments.filter { $0.isLive && enroller.header.ban(on: $0) == nil }
        try enroller.committing {
            try enroller.enroll(allOf: new.missing(from: enrolled.map(\.kind)))
            try enroller.deliverHandOvers()
            try committer.change(asking: asking) { try $0.add(madeBy: enroller) }
        }

        let applied = try headers.header()
        let challenge = Challenge(engine: engine, header: applied, asking: asking, purpose: goal.stated)
        let main = try RoutePlanner(header: applied, goal: goal).mainRoute()
        let shown = (given.map(\.enrollment.id) + enroller.made.map(\.enrollment.id)).filter(
            main.enrollments.map(\.id).contains)
        let unshown = applied.usable.filter { !shown.contains($0.id) }
        let missing = main.way.missing(from: shown.compactMap { applied[id: $0]?.kind })
        let rest = Route(missing.map { kind in unshown.filter { $0.kind == kind } })
        let others = try challenge.answers(to: challenge.steps(of: rest, isNeeded: true))
        try asking.check()
        keepNewStates(from: given + others, asking: asking)
        baselineTimer.restart()
        let used = given.map(\.enrollment) + enroller.made.map(\.enrollment) + others.map(\.enrollment)
        report(
            .opened(
                way: new.description, purpose: goal.stated.rawValue,
                factors: used.map { statusReader.status(of: $0, in: applied) }
            ))
    }
}
