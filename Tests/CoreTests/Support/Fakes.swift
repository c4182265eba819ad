@testable import MortiseCore
@testable import MortiseCrypto
@testable import MortiseEngine
@testable import MortiseStore

/// A factor whose enrolments are numbered from 1. A strong one asks nothing; a guessable one asks for its kind.
final class FakeFactor: Factor {
    enum Condition: Sendable {
        case working
        /// Its probe fails too.
        case absent
        /// Its probe succeeds, and deriving throws this.
        case failing(FactorError.Reason)
        /// It throws an error that the vault has never heard of.
        case crashing
        /// It reports success, with a new secret every time.
        case unstable
    }

    private struct Crash: Error {}

    let kind: Kind
    let strength: Strength
    let needsPerson: Bool
    let secretBytes = Shared(32)
    let derived = Shared<[UInt8]>([])
    let forgotten = Shared<[UInt8]>([])
    let whileDeriving = Shared<Interruption?>(nil)
    let whileForgetting = Shared<Interruption?>(nil)
    private let enrolled = Shared<UInt8>(0)
    private let conditions = Shared<[UInt8: Condition]>([:])

    init(_ kind: Kind, _ strength: Strength, needsPerson: Bool = true) {
        self.needsPerson = needsPerson
        self.kind = kind
        self.strength = strength
    }

    subscript(number: UInt8) -> Condition {
        get { conditions.value[number] ?? .working }
        set { conditions.update { $0[number] = newValue } }
    }

    func secret(_ number: UInt8) -> Secret {
        Secret(copying: Purpose.boot.digest(Secret("\(kind) \(number)")).prefix(secretBytes.value))
    }

    func enroll(_ request: EnrollmentRequest) throws -> (secret: Secret, state: [UInt8]) {
        let number = enrolled.update { count in
            count += 1
            return count
        }
        if case .absent = self[number] { throw FactorError(.absent, "The \(kind) is absent.") }
        guard strength == .guessable else { return (secret(number), [number]) }
        return (try request.askForNewSecret(named: kind.description) { _ in }, [number])
    }

    func derive(state: [UInt8], asking: any Conversation) throws -> Secret {
        derived.update { $0 += state }
        try whileDeriving.update { $0.take() }?()
        try probe(state: state)
        switch self[state[0]] {
        case .failing(let reason): throw FactorError(reason, "The \(kind) says \(reason).")
        case .crashing: throw Crash()
        case .unstable: return .random()
        case .working, .absent: return strength == .strong ? secret(state[0]) : try asking.ask(Prompt(title))
        }
    }

    func probe(state: [UInt8]) throws {
        if case .absent = self[state[0]] { throw FactorError(.absent, "The \(kind) is absent.") }
    }

    func forget(state: [UInt8]) {
        forgotten.update { $0 += state }
        try? whileForgetting.update { $0.take() }?()
    }
}

/// A token with a rolling challenge. Like a real one, it remembers only the state that it was handed and the one it offered.
final class RollingToken: StatefulFactor {
    let kind: Kind = "token"
    let strength = Strength.strong
    let purposes = Shared<[Prompt.Purpose]>([])
    /// What it does once it has made its offer.
    let whileDeriving = Shared<Interruption?>(nil)
    /// What it answers in place of its own answer.
    let alter = Shared<(@Sendable (Derivation) -> Derivation)?>(nil)
    private let accepted = Shared<[[UInt8]]>([])

    static func secret(of state: [UInt8]) -> Secret { Secret(copying: Purpose.boot.digest(Secret(copying: state))) }

    func enroll(_ request: EnrollmentRequest) -> (secret: Secret, state: [UInt8]) {
        let state = [UInt8].random(count: 16)
        accepted.value = [state]
        return (Self.secret(of: state), state)
    }

    func derive(_ request: DerivationRequest) throws -> Derivation {
        let next = [UInt8].random(count: 16)
        purposes.update { $0.append(request.purpose) }
        guard accepted.value.contains(request.state) else { throw FactorError(.broken, "The token has moved on.") }
        accepted.value = [request.state, next]
        try whileDeriving.update { $0.take() }?()
        let derived = Derivation(
            secret: Self.secret(of: request.state), newState: next, newSecret: Self.secret(of: next))
        return alter.value?(derived) ?? derived
    }
}

final class FakeClock: VaultClock {
    private let reading = Shared(ClockReading(wallTime: .seconds(1_800_000_000), uptime: .seconds(9000), bootID: "a"))

    func now() -> ClockReading { reading.value }

    func pass(_ seconds: Int) {
        reading.update { $0.uptime += .seconds(seconds) }
        setWallClock(ahead: seconds)
    }

    func setWallClock(ahead seconds: Int) { reading.update { $0.wallTime += .seconds(seconds) } }

    func reboot(upFor seconds: Int) { reading.update { ($0.uptime, $0.bootID) = (.seconds(seconds), $0.bootID + "a") } }
}

/// A real device key, with its calls counted, and interrupted or failed at a test's word.
final class WatchedDevice: DeviceKey {
    enum Call: Sendable { case create, open, holds, enroll, bind, keep, setAnchor, destroy }

    static let busy = MortiseError(.unavailable, "The device is busy.")

    let real: any DeviceKey
    /// Calls that take effect, and then fail all the same.
    let failingLate = Shared<Set<Call>>([])
    let failing = Shared<Set<Call>>([])
    /// The retry limit that each guessable enrolment asked for.
    let limits = Shared<[Int?]>([])
    /// How many states it was last told to keep.
    let kept = Shared<Int?>(nil)
    private let calls = Shared<[Call]>([])
    private let interruptions = Shared<[Call: Interruption]>([:])

    init(_ real: any DeviceKey) { self.real = real }

    /// `bind` follows every stretching, so its count is the number of guesses that were checked.
    func count(_ call: Call) -> Int { calls.value.count { $0 == call } }

    func before(next call: Call, _ interruption: @escaping Interruption) {
        interruptions.update { $0[call] = interruption }
    }

    private func note(_ call: Call) throws {
        calls.update { $0.append(call) }
        try interruptions.update { $0.removeValue(forKey: call) }?()
        if failing.value.contains(call) { throw Self.busy }
    }

    var protection: DeviceProtection { real.protection }

    func create(_ binding: [UInt8]) throws {
        try note(.create)
        try real.create(binding)
    }

    func open(_ binding: [UInt8]) throws -> (headerKey: Secret, anchor: [UInt8]?) {
        try note(.open)
        return try real.open(binding)
    }

    func holds(_ headerKey: Secret, for binding: [UInt8]) throws -> Bool {
        try note(.holds)
        return try real.holds(headerKey, for: binding)
    }

    func enroll(_ stretched: Secret, tries: Int?, under binding: [UInt8]) throws -> [UInt8] {
        try note(.enroll)
        limits.update { $0.append(tries) }
        return try real.enroll(stretched, tries: tries, under: binding)
    }

    func bind(_ stretched: Secret, state: [UInt8], under binding: [UInt8]) throws -> Secret {
        try note(.bind)
        return try real.bind(stretched, state: state, under: binding)
    }

    func keep(only states: [[UInt8]], under binding: [UInt8]) {
        guard (try? note(.keep)) != nil else { return }
        kept.value = states.count
        real.keep(only: states, under: binding)
    }

    func poweredTime(for binding: [UInt8]) throws -> Duration? { try real.poweredTime(for: binding) }

    func setAnchor(_ digest: [UInt8], of binding: [UInt8]) throws {
        try note(.setAnchor)
        try real.setAnchor(digest, of: binding)
        if failingLate.value.contains(.setAnchor) { throw Self.busy }
    }

    func destroy(_ binding: [UInt8]) throws {
        try note(.destroy)
        try real.destroy(binding)
    }
}
