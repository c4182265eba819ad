import Glibc
import MortiseEngine

/// Examines the keys that are plugged in, all at once and silently: no key blinks, and none is sent a PIN.
///
/// It can be asked again for those that have come since. A key that has answered is left alone until it is replugged.
final class KeySearch<Found> {
    private typealias Outcome = (address: String, result: Result<Found, Fault>)

    private struct Visit {
        let stamp: Endpoint.Stamp?
        /// Nil while the key is being examined, and once it is found.
        var fault: Fault?
        var isUnderWay = true
    }

    private let addresses: () -> [String]
    private let examine: (Device) throws(Fault) -> Found
    private let workers: WorkerThreads<Outcome>
    private var visits: [String: Visit] = [:]
    private var nextLook = ContinuousClock.now

    /// `examine` runs on other threads, and throws the reason why a key will not do.
    init(among addresses: @escaping () -> [String], examine: @escaping (Device) throws(Fault) -> Found) throws(Fault) {
        self.addresses = addresses
        self.examine = examine
        workers = try WorkerThreads()
    }

    /// The keys that will do, in the order of their addresses. There is at least one.
    ///
    /// `haste` says, of those found so far, how much longer the rest are worth waiting for, or nil for all they take.
    func find(unless cancellation: Cancellation, haste: ([Found]) -> Duration? = { _ in nil }) throws(Fault) -> [Found]
    {
        var found: [(address: String, key: Found)] = []
        var deadline: ContinuousClock.Instant?
        let order = try look()
        while workers.outstanding > 0, deadline.map({ .now < $0 }) ?? true {
            if cancellation.isCancelled() { throw .cancelled }
            workers.glance()
            found += collect()
            if let end = haste(found.map(\.key)).map({ ContinuousClock.now + $0 }) {
                deadline = min(deadline ?? end, end)
            }
        }
        // Of the reasons why each key would not do, the one that is most likely to be about the key that was meant.
        guard !found.isEmpty else {
            throw order.compactMap { visits[$0]?.fault }.max { $0.weight < $1.weight } ?? .noKey
        }
        return order.flatMap { address in found.filter { $0.address == address }.map(\.key) }
    }

    /// The same, but a person is given time to plug in `wanted`, where that could help.
    func find(
        _ wanted: String, from conversation: any Conversation, haste: ([Found]) -> Duration? = { _ in nil }
    ) throws(Fault) -> [Found] {
        let deadline = ContinuousClock.now + Timeouts.plugging
        var lastHopeful: ContinuousClock.Instant?
        while true {
            do { return try find(unless: conversation.cancellation, haste: haste) } catch {
                guard conversation.isInteractive, error != .cancelled, .now < deadline else { throw error }
                if error.callsForAnotherKey {
                    if lastHopeful == nil { conversation.say("\(error.message) Plug in \(wanted) now.") }
                    lastHopeful = .now
                }
                guard let lastHopeful, .now < lastHopeful + Timeouts.settling else { throw error }
            }
            while .now < nextLook {
                if conversation.isCancelled { throw .cancelled }
                workers.glance()
            }
        }
    }

    /// The keys that have turned up since the last call. It waits for nothing.
    func newcomers() throws(Fault) -> [Found] {
        if .now >= nextLook { try look() }
        return collect().map(\.key)
    }

    /// Starts to examine each key that is new, and returns all addresses.
    @discardableResult
    private func look() throws(Fault) -> [String] {
        nextLook = .now + Timeouts.betweenLooks
        // A key that is named twice would have to wait for itself.
        var seen: Set<String> = []
        let addresses = addresses().filter { seen.insert($0).inserted }
        for address in addresses {
            let stamp = Endpoint.stamp(of: address)
            if let visit = visits[address], visit.isUnderWay || visit.stamp == stamp && visit.fault?.mayPass != true {
                continue
            }
            visits[address] = Visit(stamp: stamp)
            try workers.start { [examine] cancellation in
                (address, Result { () throws(Fault) in try Self.visit(address, unless: cancellation, examine) })
            }
        }
        return addresses
    }

    private static func visit(
        _ address: String, unless cancellation: Cancellation, _ examine: (Device) throws(Fault) -> Found
    ) throws(Fault) -> Found {
        let deadline = ContinuousClock.now + Timeouts.busy
        while true {
            do { return try examine(Device(at: address, unless: cancellation)) } catch {
                // A key keeps no queue for other programs: it says that it is busy, and expects to be asked again.
                guard error == .busy, .now < deadline else { throw error }
                usleep(UInt32(Timeouts.glanceMilliseconds) * 1000)
            }
        }
    }

    private func collect() -> [(address: String, key: Found)] {
        workers.collect().compactMap { address, result in
            visits[address]?.isUnderWay = false
            switch result {
            case .success(let key): return (address, key)
            case .failure(let fault):
                // A forwarded key's socket may be there without the key.
                visits[address]?.fault = fault == .unplugged ? .noKey : fault
                return nil
            }
        }
    }
}

extension Conversation {
    /// For the thread that this conversation belongs to.
    var cancellation: Cancellation { Cancellation { isCancelled } }
}

extension Fault {
    /// Whether the key may be usable later without a replug.
    fileprivate var mayPass: Bool {
        switch self {
        case .noKey, .noPermission, .busy: true
        default: false
        }
    }

    fileprivate var callsForAnotherKey: Bool {
        [.noKey, .anotherModel, .tooOldToBeEnrolled, .noCredential, .alreadyEnrolled].contains(self)
    }

    /// How likely this is to be about the key that the person meant.
    var weight: Int {
        switch self {
        case .strandedByAlwaysUV, .needsReplug, .pinBlocked, .lacksHMACSecret, .cannotVerify, .insistsOnVerifying: 7
        case .noPermission, .busy, .refusesProbe, .mustBeNamed: 6
        case .noCredential, .alreadyEnrolled, .untouched: 4
        case .anotherModel, .tooOldToBeEnrolled, .unplugged: 3
        case .notAKey: 2
        case .noKey: 1
        default: 5
        }
    }
}
