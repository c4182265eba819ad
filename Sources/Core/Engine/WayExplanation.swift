/// Says in plain words what opens a vault, and what losing each factor would cost.
package struct WayExplanation {
    private static let namedWays = 4

    private let header: Header
    private let usable: [Enrollment]

    package init(of header: Header) {
        self.header = header
        usable = header.usable
    }

    package var lines: [String] {
        let recovery = describe(Way([header.policy.recovery]), among: usable)
        let ways = (header.policy.unlockWith.flatMap(describe) + [recovery]).distinct
        let spares = header.policy.recoverWith.map { way in
            header.spareWays.contains(way) ? describe(way, among: header.spares(for: way)) : notYet(way.description)
        }
        return ["Each of these opens the vault:"] + ways.map { "  " + $0 }
            + (spares.isEmpty ? [] : ["Besides the recovery key, each of these opens a backup on another machine:"])
            + spares.map { "  " + $0 } + ["If you lose one factor:"]
            + usable.map { "  \($0.label.quoted): \(cost(ofLosing: $0))" }
    }

    private func describe(_ entry: WayEntry) -> [String] {
        let ways = header.policy.ways(of: entry, among: usable.map { ($0.kind, $0.strength) })
        guard !ways.isEmpty else { return entry.isAnyKind ? [] : [notYet(entry.json.text)] }
        if let threshold = entry.threshold {
            let listed = Way(threshold.kinds)
            let parts = listed.kinds.distinct.filter(usable.map(\.kind).contains).map { kind in
                let labels = usable.filter { $0.kind == kind }.map(\.label.quoted)
                let most = listed.count(of: kind)
                return most < labels.count
                    ? "up to \(most) of \(labels.joined(separator: ", "))" : labels.joined(separator: "; ")
            }
            return ["any \(threshold.count) of these together: \(parts.joined(separator: "; "))"]
        }
        let limit = entry.withinSeconds.map {
            ", within \($0.asTimeSpan) of the last use of the \(header.policy.baseline)"
        }
        let unattended = entry.isUnattended ? ", with nobody there, unless you have locked the vault yourself" : ""
        return ways.map { way in
            let isOverruled = limit != nil && header.policy.timeLimit(of: way, isUnattended: entry.isUnattended) == nil
            return describe(way, among: usable) + (limit ?? "") + unattended
                + (isOverruled ? ". That limit has no effect, since another entry allows this way at any time" : "")
        }
    }

    private func describe(_ way: Way, among enrollments: [Enrollment]) -> String {
        way.kinds.distinct.map { kind in
            describe(way.count(of: kind), of: enrollments.filter { $0.kind == kind })
        }.joined(separator: ", together with ")
    }

    private func describe(_ count: Int, of enrollments: [Enrollment]) -> String {
        let labels = enrollments.map(\.label.quoted)
        return count < labels.count
            ? "any \(count) of \(labels.joined(separator: ", "))" : labels.joined(separator: " and ")
    }

    private func notYet(_ entry: String) -> String { "not yet, since too few factors are enrolled: \(entry)" }

    private func cost(ofLosing lost: Enrollment) -> String {
        let policy = header.policy
        guard lost.kind != policy.recovery else {
            return header.spareWays.isEmpty
                ? "nothing would open a backup, or the vault on another machine. Replace it as soon as it is lost."
                : "a backup would open only with \(list(header.spareWays))."
        }
        var without = header
        without.enrollments.removeAll { $0.id == lost.id }
        let remaining = without.ways
        let left = remaining.filter { !$0.holds(policy.recovery) }
        let closed = header.ways.filter { !remaining.contains($0) }
        let spareCost =
            without.spareWays == header.spareWays
            ? ""
            : " A backup would no longer open with \(list(header.spareWays.filter { !without.spareWays.contains($0) }))."
        guard !closed.isEmpty else { return "every way of unlocking would still work." + spareCost }
        guard !left.isEmpty else { return "only the recovery key would unlock the vault." + spareCost }
        let proof = left.contains(where: policy.isProof) ? "" : " Any change would take the recovery key."
        return "\(list(closed)) would stop working, which leaves \(list(left)).\(proof)\(spareCost)"
    }

    private func list(_ ways: [Way]) -> String {
        let more = ways.count - Self.namedWays
        return ways.prefix(Self.namedWays).map(\.description).joined(separator: ", ")
            + (more > 0 ? " and \(more) more" : "")
    }
}
