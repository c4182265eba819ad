/// Everything that the vault must know while it is locked. It is stored sealed under the device key.
package struct Header: Equatable, Sendable {
    /// How it is stored. A header of format 1 stays so until its keyring is next sealed, which takes the account key.
    package enum Format: Sendable {
        case one, two
    }

    package var format = Format.two
    package var generation: Generation
    /// What keeps the device key.
    package var protection: DeviceProtection
    /// The device key's name for this vault.
    package var binding: [UInt8]
    @AsStored package var policy: Policy
    package var mainWay: Way
    package var enrollments: [Enrollment] = []
    /// A ``Keyring``, sealed under the account key.
    package var keyring: [UInt8] = []
    /// ``Recipients``, sealed under the account key. Empty in format 1, whose keyring lists them itself.
    package var recipients: [UInt8] = []
    /// A wrapper was destroyed while locked. Old copies of it still work until the key is replaced.
    var isRotationDue = false
    /// This is an older copy that was put back, and no proof has been given since.
    package var isOlderCopy = false
    package var following: PasswordSync = []
    /// The time since the baseline was last given. It is kept only while a way is limited by it.
    var sinceBaseline: Freshness?
    /// What the device may have held as the anchor when this header was committed.
    var previousAnchors: [[UInt8]] = []
    /// Nil in a personal vault.
    package var membership: Membership?
    var unknown = UnknownFields()

    package static let olderCopyWarning =
        "An older copy of this vault was put back. Recent records may be missing, and factors that were since "
        + "removed may be back, so check them. Quick factors and login ties were dropped."

    package static let damaged = MortiseError(
        .damaged, "The vault's header is damaged, or was tampered with.", remedy: .recover, cause: .headerDamaged)

    package subscript(id id: String) -> Enrollment? { enrollments.first { $0.id == id } }

    /// Whether this very enrolment is still here, and not another that has taken its ID.
    func has(_ enrollment: Enrollment) -> Bool { self[id: enrollment.id]?.identity == enrollment.identity }

    package mutating func update(_ id: String, _ change: (inout Enrollment) -> Void) {
        for index in enrollments.indices where enrollments[index].id == id { change(&enrollments[index]) }
    }

    /// Whether a live enrolment has this state. Two may share one, such as a slot's number; it is then not forgotten.
    package func uses(_ state: [UInt8], of kind: Kind) -> Bool {
        enrollments.contains { $0.isLive && $0.kind == kind && $0.state == state }
    }

    package func isQuick(_ enrollment: Enrollment) -> Bool { policy.isQuick(enrollment.kind, enrollment.strength) }

    /// The misses in a row that destroy a quick factor.
    func tries(of enrollment: Enrollment) -> Int { min(policy.pinTries, enrollment.deviceTries ?? .max) }

    /// Whether the policy asks for harder stretching than the enrolment has, or another limit than the device keeps.
    func isOutdated(_ enrollment: Enrollment) -> Bool {
        enrollment.kdfParameters.map { $0.raised(to: policy.kdfParameters ?? $0) != $0 } == true
            || enrollment.deviceTries ?? policy.pinTries != policy.pinTries
    }

    package func ban(on enrollment: Enrollment) -> MortiseError? {
        isKeptAgainstPolicy(enrollment) ? nil : ban(on: enrollment, having: enrollment.actualOptions)
    }

    /// Whether the enrolment's device has turned out not to meet the policy, but stays usable because the main way has
    /// no other.
    func isKeptAgainstPolicy(_ enrollment: Enrollment) -> Bool {
        !enrollment.measuredOptions.isEmpty && mainWay.holds(enrollment.kind)
            && ban(on: enrollment, having: enrollment.options) == nil
            && enrollments.count {
                $0.isLive && $0.kind == enrollment.kind && ban(on: $0, having: $0.actualOptions) == nil
            } < mainWay.count(of: enrollment.kind)
    }

    private func ban(on enrollment: Enrollment, having options: [String: String]) -> MortiseError? {
        policy.ban(on: enrollment.kind, enrollment.strength, options: options, on: protection)
    }

    /// The enrolments that are neither invalidated nor banned.
    var usable: [Enrollment] {
        let applied = asApplied
        return enrollments.filter { $0.isLive && ban(on: $0) == nil && applied.ban(on: $0) == nil }
    }

    /// The ways that these enrolments make up. One that a newer policy adds has no shares until the next unlock.
    package var ways: [Way] {
        let ways = policy.ways(among: usable.map { ($0.kind, $0.strength) })
        return membership?.applied == nil ? ways : ways.filter(Set(asApplied.ways).contains)
    }

    /// The spare ways that these enrolments make up.
    var spareWays: [Way] { policy.recoverWith.filter { $0.missing(from: spares(for: $0).map(\.kind)).isEmpty } }

    /// The enrolments that may serve in a spare way. A backup has no device key to protect it, so none is guessable, and
    /// a bare tap is never enough.
    func spares(for way: Way) -> [Enrollment] {
        usable.filter { way.holds($0.kind) && $0.strength == .strong && !($0.isBareTap && way.kinds.count == 1) }
    }

    /// Has the policy choose its main way again, if the present one lacks an enrolment and the new choice does not.
    mutating func replaceMainWayIfIncomplete() {
        let usable = usable
        let kinds = usable.map(\.kind)
        guard !mainWay.missing(from: kinds).isEmpty,
            let other = try? policy.mainWay(
                among: kinds, strengthOf: { kind in usable.first { $0.kind == kind }?.strength ?? .strong }),
            other.missing(from: kinds).isEmpty
        else { return }
        mainWay = other
    }

    mutating func invalidate(_ id: String, because reason: String) {
        update(id) { $0.invalidate(because: reason) }
        isRotationDue = true
    }

    /// Destroys the wrapper of every quick factor that has used up its tries.
    package mutating func invalidateExhausted() {
        for spent in enrollments where spent.isLive && isQuick(spent) && spent.attempts.misses >= tries(of: spent) {
            invalidate(spent.id, because: "It was entered wrongly \(spent.attempts.misses.counting("time")) in a row.")
        }
    }

    /// An older copy has older counters, and may have enrolments and ties that were since taken away.
    mutating func distrustAsOlderCopy() {
        isOlderCopy = true
        membership?.freshness.lapse = .olderCopy
        membership?.tie = nil
        for enrollment in enrollments {
            update(enrollment.id) { $0.tie = nil }
            if enrollment.isLive, isQuick(enrollment) {
                invalidate(enrollment.id, because: "It was dropped when an older copy of the vault was put back.")
            }
        }
    }
}
