/// The enrolments of one kind in a route, after the factor has looked for their devices.
package struct Step {
    package let enrollments: [Enrollment]
    /// Set if the factor chooses among the enrolments itself.
    package var prepared: (() throws -> (index: Int, secret: Secret, newState: [UInt8]?))?
}

extension Challenge {
    /// The steps of a route that is only being offered. Nil, with no message, if some kind has no enrolment present.
    package func presentSteps(of route: Route) throws -> [Step]? {
        var steps: [Step] = []
        for enrollments in route.steps {
            let prepared: Step?
            do { prepared = try preparedStep(among: enrollments, isNeeded: false) } catch {
                try asking.check()
                return nil
            }
            let step = prepared ?? Step(enrollments: enrollments.filter(unlocker.isPresent))
            guard !step.enrollments.isEmpty else { return nil }
            steps.append(step)
        }
        return steps
    }

    /// The steps of a route that is tried even if devices are absent, so that the person learns what is missing.
    package func steps(of route: Route, isNeeded: Bool) throws -> [Step] {
        try route.steps.map { enrollments in
            if let step = try preparedStep(among: enrollments, isNeeded: isNeeded) { return step }
            let present = enrollments.count == 1 ? enrollments : enrollments.filter(unlocker.isPresent)
            return Step(enrollments: present.isEmpty ? enrollments : present)
        }
    }

    private func preparedStep(among enrollments: [Enrollment], isNeeded: Bool) throws -> Step? {
        // A guess must be charged to an enrolment that is known before the factor is asked.
        guard let first = enrollments.first, enrollments.allSatisfy({ $0.strength == .strong }) else { return nil }
        let factor = try registry.require(first.kind)
        var request = UnlockRequest(
            enrollments: enrollments.map { ($0.label, $0.state) }, isNeeded: isNeeded,
            conversation: asking.speaking(for: first.kind))
        var newState: [UInt8]?
        request.isLogin = asking.isLogin
        request.noteState = { newState = $0 }
        do {
            guard let unlock = try factor.prepare(request) else { return nil }
            return Step(enrollments: enrollments) {
                let (index, secret) = try unlock()
                return (index, secret, newState)
            }
        } catch {
            throw try failure(error, of: factor, among: enrollments)
        }
    }
}
