/// One division of the account key into XOR shares, all of which are needed.
///
/// Most ways take one split, in which all enrolments of a kind hold the same share. A way that repeats a kind takes a split
/// for each choice of that kind's enrolments, so that no enrolment ever holds two shares of one split.
struct KeySplit {
    let way: Way
    /// The enrolments that hold the shares of the repeated kinds.
    private let chosen: [Enrollment]

    /// The split that these enrolments of a way can complete.
    init(_ way: Way, by enrollments: [Enrollment]) {
        self.way = way
        chosen = enrollments.filter { way.count(of: $0.kind) > 1 }
    }

    /// What its shares are stored under.
    var name: String { ([way.name] + chosen.map(\.id).sorted()).joined(separator: ":") }

    /// Splits the key anew for each way, among the enrolments that `holders` gives for it. Returns the wrappers by ID.
    static func wrappers(of key: AccountKey, for ways: [Way], holders: (Way) -> [Enrollment]) throws -> [String:
        Wrapper]
    {
        guard ways.map({ count(for: $0, among: holders($0)) }).reduce(0, +) <= Limits.splits else {
            throw MortiseError(
                .refused, "The policy's ways and the vault's factors make more than \(Limits.splits) combinations.",
                remedy: .advice("Remove some factors of a kind that a way repeats, or repeat it less often."))
        }
        var wrappers: [String: Wrapper] = [:]
        for way in ways {
            let enrollments = holders(way)
            let single = way.kinds.filter { way.count(of: $0) == 1 }.map { kind in
                enrollments.filter { $0.kind == kind }
            }
            for split in all(for: way, among: enrollments) {
                let name = split.name
                let shares = Shares.split(key.secret, into: way.kinds.count)
                for (group, share) in zip(single + split.chosen.map { [$0] }, shares) {
                    for enrollment in group { wrappers[enrollment.id, default: Wrapper()].shares[name] = share }
                }
            }
        }
        return wrappers
    }

    /// Puts the key together from the wrappers in `header`, so that a rotation during a prompt spoils nothing.
    static func combine(_ answers: [FactorResponse], along way: Way, in header: Header) throws -> AccountKey {
        let name = KeySplit(way, by: answers.map(\.enrollment)).name
        let shares = try answers.map { answer in
            guard let enrollment = header[id: answer.enrollment.id],
                let share = try Wrapper.open(enrollment, with: answer.pair, in: header.generation)?.shares[name]
            else { throw MortiseError.changedMeanwhile }
            return share
        }
        return try AccountKey(Shares.combine(shares))
    }

    private static func repeats(in way: Way, among enrollments: [Enrollment]) -> [(count: Int, of: [Enrollment])] {
        way.kinds.distinct.map { kind in (way.count(of: kind), enrollments.filter { $0.kind == kind }) }.filter {
            $0.count > 1
        }
    }

    private static func count(for way: Way, among enrollments: [Enrollment]) -> Int {
        repeats(in: way, among: enrollments).reduce(1) { product, repeated in
            product * (0..<repeated.count).reduce(1) { $0 * (repeated.of.count - $1) / ($1 + 1) }
        }
    }

    private static func all(for way: Way, among enrollments: [Enrollment]) -> [KeySplit] {
        repeats(in: way, among: enrollments).reduce([[Enrollment]()]) { choices, repeated in
            choices.flatMap { earlier in repeated.of.combinations(of: repeated.count).map { earlier + $0 } }
        }.map { KeySplit(way, by: $0) }
    }
}
