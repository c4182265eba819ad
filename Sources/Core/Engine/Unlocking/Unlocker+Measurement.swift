// Keeps what a factor finds out about its device during an unlock.
extension Unlocker {
    /// Stores the new states among `answers`, and warns of a device that is weaker than it was enrolled as.
    ///
    /// A full disk must not keep anyone out, so a failure is left for the next use to retry.
    func keepMeasurements(from answers: [FactorResponse], asking: GuardedConversation) {
        for answer in answers {
            guard let state = answer.measuredState, let factor = registry[answer.enrollment.kind] else { continue }
            var measured = answer.enrollment
            measured.state = state
            measured.measure(by: factor)
            if measured != answer.enrollment { try? store(measured, inPlaceOf: answer.enrollment, asking: asking) }

            guard let header = try? headers.header() else { continue }
            let isNews = registry.warning(about: measured) != registry.warning(about: answer.enrollment)
            guard isNews || header.isKeptAgainstPolicy(measured),
                let warning = statusReader.warning(about: measured, in: header)
            else {
                continue
            }
            let ban = header.ban(on: measured).map { " \($0.message) From now on it does not open this vault." }
            asking.say("\(measured.label.quoted): \(warning)\(ban ?? "")")
        }
    }

    private func store(_ measured: Enrollment, inPlaceOf old: Enrollment, asking: GuardedConversation) throws {
        func update(_ header: inout Header) {
            guard header.has(old) else { return }
            header.update(old.id) {
                $0.state = measured.state
                $0.measuredOptions = measured.measuredOptions
            }
        }
        guard measured.measuredOptions != old.measuredOptions else { return _ = try headers.edit(update) }
        // The policy may now forbid it, which takes a rotation.
        try committer.change(asking: asking) { draft in
            var header = draft.header
            update(&header)
            draft.replaceHeader(with: header)
        }
    }
}

extension Enrollment {
    mutating func measure(by factor: any Factor) {
        measuredOptions = factor.options(of: state).filter { options[$0.key] != $0.value }
    }
}
