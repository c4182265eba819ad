/// The enrolments of one kind in a route, after the factor has looked for their devices.
package struct Step {
    package let enrollments: [Enrollment]
    /// Set if the factor chooses among the enrolments itself.
    package var prepared: (() throws -> (index: Int, secret: Secret, newState: [UInt8]?))?
    /// Set for a kind that the way repeats, whose devices are looked for only once the one before has answered.
    var deferred: ((_ used: [Enrollment]) throws -> Step)?
}

/// What one unlock has found out so far. Its later routes need not probe again, ask again, or retry what has failed.
final class UnlockProgress {
    fileprivate var factors: [Kind: (any Factor)?] = [:]
    fileprivate var presence: [String: Bool] = [:]
    /// The IDs of enrolments that were absent, or failed to answer.
    fileprivate var failed: Set<String> = []
    fileprivate var answers: [FactorResponse] = []
    /// Whether the way that has succeeded has a factor that needs a person.
    var hadPerson = false
}

extension Challenge {
    /// The steps of a route that is only being offered. Nil, with no message, if it cannot be taken now.
    package func presentSteps(of route: Route) throws -> [Step]? {
        let way = route.way
        let untried = route.steps.map { $0.filter { !progress.failed.contains($0.id) } }
        guard !untried.contains(where: \.isEmpty), mayOffer(way), (try? baselineTimer.check(way)) != nil else {
            return nil
        }
        var steps: [Step] = []
        for enrollments in untried {
            let step = try presentStep(among: enrollments, in: way)
            guard !step.enrollments.isEmpty else {
                progress.failed.formUnion(enrollments.map(\.id))
                return nil
            }
            steps.append(step)
        }
        let present = steps.flatMap(\.enrollments).map(\.id).distinct.compactMap { header[id: $0]?.kind }
        return way.missing(from: present).isEmpty ? steps : nil
    }

    /// The steps of a route that is tried even if devices are absent, so that the person learns what is missing.
    package func steps(of route: Route, isNeeded: Bool) throws -> [Step] {
        try route.steps.map { enrollments in
            try enrollments.contains { route.way.count(of: $0.kind) > 1 }
                ? deferredStep(among: enrollments, isNeeded: isNeeded) : step(among: enrollments, isNeeded: isNeeded)
        }
    }

    /// Gets an answer for each step, each from another enrolment.
    package func answers(to steps: [Step]) throws -> [FactorResponse] {
        var given: [FactorResponse] = []
        for step in steps {
            let unused = step.enrollments.map(\.id).filter { !given.map(\.enrollment.id).contains($0) }
            if let earlier = progress.answers.first(where: { unused.contains($0.enrollment.id) }) {
                given.append(earlier)
                continue
            }
            var challenge = self
            challenge.used = given.filter { $0.enrollment.kind == step.enrollments.first?.kind }
            do {
                let answer = try challenge.answer(step.deferred?(challenge.used.map(\.enrollment)) ?? step)
                given.append(answer)
                progress.answers.append(answer)
            } catch {
                progress.failed.formUnion(unused)
                throw error
            }
        }
        return given
    }

    /// A factor that needs no person never logs in, and is offered only beside one that does.
    private func mayOffer(_ way: Way) -> Bool {
        let factors = way.kinds.compactMap { kind in
            let factor = progress.factors[kind] ?? registry[kind]
            progress.factors[kind] = .some(factor)
            return factor
        }
        return factors.count == way.kinds.count
            && (purpose == .login ? factors.allSatisfy(\.needsPerson) : factors.contains(where: \.needsPerson))
    }

    private func presentStep(among enrollments: [Enrollment], in way: Way) throws -> Step {
        guard enrollments.allSatisfy({ way.count(of: $0.kind) == 1 }) else {
            return deferredStep(among: enrollments.filter(isPresent), isNeeded: false)
        }
        do {
            return try preparedStep(among: enrollments, isNeeded: false)
                ?? Step(enrollments: enrollments.filter(isPresent))
        } catch {
            try asking.check()
            return Step(enrollments: [])
        }
    }

    private func deferredStep(among enrollments: [Enrollment], isNeeded: Bool) -> Step {
        var deferred = Step(enrollments: enrollments)
        deferred.deferred = { used in
            let unused = enrollments.filter { !used.map(\.id).contains($0.id) }
            return try step(among: unused, besides: used, isNeeded: isNeeded)
        }
        return deferred
    }

    private func step(among enrollments: [Enrollment], besides used: [Enrollment] = [], isNeeded: Bool) throws -> Step {
        try preparedStep(among: enrollments, besides: used, isNeeded: isNeeded) ?? Step(enrollments: enrollments)
    }

    /// The enrolments to try, each probed only when it is reached. All of them if none is present, since a probe can be wrong.
    func candidates(among enrollments: [Enrollment], of factor: any Factor) -> AnySequence<Enrollment> {
        // A probe only spares the person a prompt for a device that is not here.
        guard enrollments.count > 1, factor.needsPerson, enrollments.contains(where: isPresent) else {
            return AnySequence(enrollments)
        }
        return AnySequence(enrollments.lazy.filter(isPresent))
    }

    private func isPresent(_ enrollment: Enrollment) -> Bool {
        let isPresent = progress.presence[enrollment.id] ?? unlocker.isPresent(enrollment)
        progress.presence[enrollment.id] = isPresent
        return isPresent
    }

    private func preparedStep(among enrollments: [Enrollment], besides used: [Enrollment] = [], isNeeded: Bool) throws
        -> Step?
    {
        // A guess must be charged to an enrolment that is known before the factor is asked.
        guard let first = enrollments.first, enrollments.allSatisfy({ $0.strength == .strong }) else { return nil }
        let factor = try registry.require(first.kind)
        var request = UnlockRequest(
            enrollments: enrollments.map { ($0.label, $0.state) }, isNeeded: isNeeded,
            conversation: asking.speaking(for: first.kind, to: purpose))
        var newState: [UInt8]?
        request.isLogin = asking.isLogin
        request.usedStates = used.map(\.state)
        request.noteState = { newState = $0 }
        do {
            guard let unlock = try factor.prepare(request) else { return nil }
            return Step(
                enrollments: enrollments,
                prepared: {
                    let (index, secret) = try unlock()
                    return (index, secret, newState)
                })
        } catch {
            throw try failure(error, of: factor, among: enrollments)
        }
    }
}
