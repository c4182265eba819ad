/// Why a way is being asked for.
package enum UnlockPurpose: Equatable {
    case unlock
    /// To unlock with nobody there.
    case unattended
    case proof
    /// To vouch for a login to this account.
    case login(Account, allowsRecovery: Bool)

    /// What prompts and factors are told.
    package var stated: Prompt.Purpose {
        switch self {
        case .unlock, .unattended: .unlock
        case .proof: .proof
        case .login: .login
        }
    }
}

/// A way, with the enrolments that could serve for each of its kinds.
package struct Route {
    package let way: Way
    /// One step for each of the way's kinds, strong factors first: they cost no try, so they are the ones to fail.
    package var steps: [[Enrollment]]

    package init(_ steps: [[Enrollment]]) {
        way = Way(steps.compactMap { $0.first?.kind })
        self.steps = steps.filter { $0.first?.strength == .strong } + steps.filter { $0.first?.strength != .strong }
    }

    package var enrollments: [Enrollment] { steps.flatMap { $0 } }
}

/// Decides which routes may be taken, and in which order. It asks no factor and changes nothing.
package struct RoutePlanner {
    package let header: Header
    package let goal: UnlockPurpose
    private let ways: [Way]
    private let usable: Set<String>

    package init(header: Header, goal: UnlockPurpose) {
        self.header = header
        self.goal = goal
        ways = header.ways
        usable = Set(header.usable.map(\.id))
    }

    /// The route that `text` names by kinds, IDs or labels.
    package func route(named text: String) throws -> Route {
        // A label may itself hold a plus sign.
        let words = enrollments(named: text).isEmpty ? Way.words(of: text) : [text]
        let steps = try words.map(enrollments(ofOneKindNamed:))
        let byID = steps.indices.filter { steps[$0].first?.kind.description != words[$0] && steps[$0].count == 1 }
        let named = byID.map { steps[$0][0].id }
        guard named.distinct == named else {
            throw MortiseError(.badInput, "The way \(text.quoted) names one factor twice.", remedy: .listFactors)
        }
        // An enrolment that is named is kept for its own step.
        let others = { (step: [Enrollment]) in step.count > 1 ? step.filter { !named.contains($0.id) } : step }
        return try route(steps.map { others($0).isEmpty ? $0 : others($0) })
    }

    package func mainRoute() throws -> Route { try route(for: header.mainWay) }

    /// What a person is offered in turn: strong factors, quick factors, the main way. Never the recovery key.
    package func offers() -> [Route] {
        let routes = ways.filter { !$0.holds(header.policy.recovery) }.compactMap {
            try? route(for: $0)
        }
        func rank(_ route: Route) -> Int {
            if route.way == header.mainWay { return 2 }
            if route.way.holds(header.policy.baseline) { return 3 }
            return route.enrollments.contains(where: header.isQuick) ? 1 : 0
        }
        return (0...3).flatMap { tier in routes.filter { rank($0) == tier } }
    }

    package func route(for way: Way) throws -> Route {
        try route(
            way.kinds.map { kind in
                let enrollments = header.enrollments.filter { $0.kind == kind }
                guard !enrollments.isEmpty else { throw MortiseError(notEnrolled: kind.description) }
                return enrollments
            })
    }

    /// Throws unless these enrolments, which may have changed while a prompt waited, still make up a route.
    package func confirm(_ ids: [String]) throws {
        _ = try route(ids.map { id in header.enrollments.filter { $0.id == id } })
    }

    /// At a login, labels are ignored: root chooses the ways, and the user chooses the labels.
    private func enrollments(named word: String) -> [Enrollment] {
        guard case .login = goal else { return header.enrollments(named: word) }
        return header.enrollments(named: word).filter { $0.id == word || $0.kind.description == word }
    }

    private func enrollments(ofOneKindNamed word: String) throws -> [Enrollment] {
        guard !word.isEmpty else {
            throw MortiseError(.badInput, "A way is one or more factors joined by \"+\".", remedy: .listFactors)
        }
        let named = enrollments(named: word)
        guard !named.isEmpty else { throw MortiseError(notEnrolled: word) }
        guard Set(named.map(\.kind)).count == 1 else { throw MortiseError(ambiguous: word, among: named) }
        return named
    }

    private func route(_ steps: [[Enrollment]]) throws -> Route {
        let route = Route(try steps.map(eligible))
        let way = route.way
        let policy = header.policy
        let main = header.mainWay.description
        // The factors of the new main way can only be enrolled after an unlock with the old one.
        guard !header.awaitsMainWay else {
            throw MortiseError(.refused, "The authority has changed the vault's main way.", remedy: .unlock)
        }
        try checkEnough(in: route)
        guard ways.contains(way) else {
            throw MortiseError(
                .refused, "The policy does not list \"\(way)\" as a way, in its \"unlockWith\".", remedy: .useWay(main))
        }
        if header.isOlderCopy, !policy.isProof(way) {
            throw MortiseError(
                .refused, "An older copy of this vault was put back, so \"\(way)\" alone does not open it.",
                remedy: .useWay(main))
        }
        switch goal {
        case .unlock, .unattended: break
        case .proof:
            guard policy.isProof(way) else {
                throw MortiseError(
                    .refused,
                    "This needs a proof: the recovery key, or a way with the \(policy.baseline) in it. "
                        + "\"\(way)\" is not enough.", remedy: .useWay(main))
            }
        case .login(let account, let allowsRecovery):
            // The password is never tied. It may go with a tied factor, but vouches for nothing by itself.
            let tied = route.steps.map { $0.filter { $0.tie == account || $0.kind == policy.accountPassword } }
            guard !tied.contains(where: \.isEmpty), (try? checkEnough(in: Route(tied))) != nil,
                way.kinds.contains(where: policy.canVouch) || allowsRecovery && way.holds(policy.recovery)
            else {
                throw MortiseError(.refused, "Root has not tied \"\(way)\" to this account.")
            }
            return Route(tied)
        }
        return route
    }

    /// Throws unless the route has a different enrolment for each time that its way repeats a kind.
    private func checkEnough(in route: Route) throws {
        let kinds = route.enrollments.map(\.id).distinct.compactMap { header[id: $0]?.kind }
        guard let kind = route.way.missing(from: kinds).first else { return }
        throw MortiseError(
            .refused,
            "\"\(route.way)\" takes \(route.way.count(of: kind)) different factors of the kind \"\(kind)\", and "
                + "fewer than that can be used.", remedy: .listFactors)
    }

    /// The usable enrolments among those of one kind. Throws the reason if there are none.
    private func eligible(among enrollments: [Enrollment]) throws -> [Enrollment] {
        let allowed = enrollments.filter { usable.contains($0.id) }
        guard allowed.isEmpty else { return allowed }
        let live = enrollments.filter(\.isLive)
        if let ban = live.first.flatMap({ header.ban(on: $0) }) { throw ban }
        guard live.isEmpty else {
            throw MortiseError(
                .refused, "The policy allows that again, once the vault has been unlocked another way.",
                remedy: .useWay(header.mainWay.description))
        }
        throw enrollments.first.map(MortiseError.init(lost:)) ?? MortiseError.changedMeanwhile
    }
}

extension Header {
    /// The enrolments that `word` names. An ID or a kind comes before a label, so that no label can hide one.
    package func enrollments(named word: String) -> [Enrollment] {
        let readings: [(Enrollment) -> Bool] = [
            { $0.id == word }, { $0.kind.description == word }, { $0.label == word },
            { $0.label.lowercased() == word.lowercased() },
        ]
        return readings.map { enrollments.filter($0) }.first { !$0.isEmpty } ?? []
    }

    /// The enrolment that `word` names. Throws if it names none, or several.
    package func enrollment(named word: String) throws -> Enrollment {
        let named = enrollments(named: word)
        guard let enrollment = named.first else { throw MortiseError(notEnrolled: word) }
        guard named.count == 1 else { throw MortiseError(ambiguous: word, among: named) }
        return enrollment
    }
}

extension MortiseError {
    init(notEnrolled word: String) {
        self.init(.unavailable, "No factor called \(word.quoted) is enrolled.", remedy: .listFactors)
    }

    init(ambiguous word: String, among enrollments: [Enrollment]) {
        let choices = enrollments.map { "\($0.id) (\($0.label))" }.joined(separator: ", ")
        self.init(
            .badInput, "\(word.quoted) names several factors.", remedy: .advice("Give one of their IDs: \(choices)."))
    }

    init(lost enrollment: Enrollment) {
        self.init(
            .unavailable,
            "\(enrollment.label.quoted) no longer opens this vault. \(enrollment.invalidationReason ?? "")",
            remedy: .enroll(enrollment.kind), cause: .factorInvalidated(enrollment.kind))
    }
}
