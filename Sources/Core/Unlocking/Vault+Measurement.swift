// Keeps what a factor finds out about its device during an unlock.
extension Vault {
    /// Stores the new states among `answers`, and warns of a device that is weaker than it was enrolled as.
    ///
    /// A full disk must not keep anyone out, so a failure is left for the next use to retry.
    func keepMeasurements(from answers: [Answer], asking: Mediator) {
        for answer in answers {
            guard let state = answer.newState, let factor = registry[answer.enrollment.kind] else { continue }
            var measured = answer.enrollment
            measured.state = state
            measured.measuredOptions = factor.options(of: state).filter { measured.options[$0.key] != $0.value }
            if measured != answer.enrollment { try? store(measured, inPlaceOf: answer.enrollment, asking: asking) }

            guard let header = try? withStorage({ $0.header }) else { continue }
            let isNews = registry.warning(about: measured) != registry.warning(about: answer.enrollment)
            guard isNews || header.isTolerated(measured), let warning = warning(about: measured, in: header) else {
                continue
            }
            let ban = header.ban(on: measured).map { " \($0.message) From now on it does not open this vault." }
            asking.say("\(measured.label.quoted): \(warning)\(ban ?? "")")
        }
    }

    func warning(about enrollment: Enrollment, in header: Header) -> String? {
        guard let warning = registry.warning(about: enrollment) else { return nil }
        guard header.isTolerated(enrollment) else { return warning }
        return warning
            + " That is against the policy. It works only because the main way needs it, until you enrol another."
    }

    private func store(_ measured: Enrollment, inPlaceOf old: Enrollment, asking: Mediator) throws {
        func update(_ header: inout Header) {
            guard header[id: old.id]?.identity == old.identity else { return }
            header.update(old.id) {
                $0.state = measured.state
                $0.measuredOptions = measured.measuredOptions
            }
        }
        guard measured.measuredOptions != old.measuredOptions else { return _ = try editHeader(update) }
        // The policy may now forbid it, which takes a rotation.
        try change(asking: asking) { draft in
            var header = draft.header
            update(&header)
            _ = draft.replaceHeader(with: header)
        }
    }
}
