// Enrols all that a way needs, for a vault that is being made, recovered or restored.
extension Enroller {
    /// Enrols every kind of a way, strong factors first as in an unlock.
    package func enroll(allOf kinds: [Kind], accountPassword: Secret? = nil) throws {
        for kind in kinds { try check(kind) }
        let strong = kinds.filter { registry[$0]?.strength == .strong }
        for kind in strong { try enrollNewOrMoved(kind) }
        for kind in kinds where !strong.contains(kind) {
            try enroll(kind, known: kind == header.policy.accountPassword ? accountPassword : nil)
        }
    }

    /// Enrols a new baseline, and whatever else the main way lacks. Its owner may no longer have such a factor.
    package func completeMainWay() throws {
        let kinds = header.mainWay.missing(from: header.usable.map(\.kind).filter { $0 != header.policy.baseline })
        do { try enroll(allOf: kinds) } catch let error as MortiseError
            where error.code == .unavailable && kinds != [header.policy.baseline]
        {
            throw MortiseError(
                .unavailable, "The vault's main way, \"\(header.mainWay)\", must be enrolled anew. \(error.message)",
                remedy: .absentInRecovery(error.advice), cause: error.cause)
        }
    }

    /// The options may give an enrolled device's new path or address, and a factor refuses to enrol a device twice. So
    /// after a refusal, it is tried in place of each enrolment that no longer works. Only that device's own can succeed.
    func enrollNewOrMoved(_ kind: Kind) throws {
        func isRefusal(_ error: MortiseError) -> Bool {
            [.unavailable, .refused].contains(error.code) && error.cause != .factorAbsent(kind)
        }
        do { try enroll(kind) } catch let error as MortiseError where mainWayOptions[kind] != nil && isRefusal(error) {
            let kept = header.enrollments.filter { !made.map(\.enrollment.id).contains($0.id) }
            for old in kept where old.kind == kind && old.isLive {
                guard header.ban(on: old) != nil || !unlocker.isPresent(old) else { continue }
                do { try enroll(kind, replacing: old) } catch let next as MortiseError where isRefusal(next) {
                    continue
                }
                return asking.say("\(old.label.quoted) is enrolled anew, with these options.")
            }
            throw error
        }
    }
}
