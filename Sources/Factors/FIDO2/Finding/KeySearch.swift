import Glibc
import MortiseEngine
@_spi(System) import MortiseSystem

/// Examines the keys that are plugged in, all at once and silently: no key blinks, and none is sent a PIN.
///
/// It can be polled for keys that were plugged in later. A key that has answered is skipped until it is replugged.
final class KeySearch<Found> {
    private typealias Outcome = (address: String, result: Result<Found, KeyError>)

    private struct KeyStatus {
        let stamp: [Int]?
        /// Why the key is unsuitable. Nil while it is being examined, or if it is suitable.
        var failure: KeyError?
        var isUnderWay = true
    }

    private let addresses: () -> [String]
    private let examine: (Device) throws(KeyError) -> Found
    private let workers: WorkerThreads<Outcome>
    private var statuses: [String: KeyStatus] = [:]
    private var nextScan = ContinuousClock.now

    /// `examine` runs on other threads, and throws if a key is unsuitable.
    init(among addresses: @escaping () -> [String], examine: @escaping (Device) throws(KeyError) -> Found)
        throws(KeyError)
    {
        self.addresses = addresses
        self.examine = examine
        workers = try WorkerThreads()
    }

    /// Returns the suitable keys in the order of their addresses, and throws if there is none.
    ///
    /// Given the keys found so far, `extraWait` says how much longer to wait for the rest. Nil waits for them all.
    func find(unless cancellation: Cancellation, extraWait: ([Found]) -> Duration? = { _ in nil }) throws(KeyError)
        -> [Found]
    {
        var found: [(address: String, key: Found)] = []
        var deadline: ContinuousClock.Instant?
        let order = try scan()
        while workers.outstanding > 0, deadline.map({ .now < $0 }) ?? true {
            if cancellation.isCancelled() { throw .cancelled }
            workers.pollOnce()
            found += collect()
            if let end = extraWait(found.map(\.key)).map({ ContinuousClock.now + $0 }) {
                deadline = min(deadline ?? end, end)
            }
        }
        // Reports the error that is most likely to be about the key that the user meant.
        guard !found.isEmpty else {
            throw order.compactMap { statuses[$0]?.failure }.max { $0.relevance < $1.relevance } ?? .noKey
        }
        return order.flatMap { address in found.filter { $0.address == address }.map(\.key) }
    }

    /// Like ``find(unless:extraWait:)``, but if it could help, asks the user to plug in `wanted` and waits for that.
    func find(
        _ wanted: String, from conversation: any Conversation, extraWait: ([Found]) -> Duration? = { _ in nil }
    ) throws(KeyError) -> [Found] {
        let deadline = ContinuousClock.now + Timeouts.plugging
        var lastAskedForKey: ContinuousClock.Instant?
        while true {
            do { return try find(unless: conversation.cancellation, extraWait: extraWait) } catch {
                guard conversation.isInteractive, error != .cancelled, .now < deadline else { throw error }
                if error.callsForAnotherKey {
                    if lastAskedForKey == nil { conversation.say("\(error.message) Plug in \(wanted) now.") }
                    lastAskedForKey = .now
                }
                guard let lastAskedForKey, .now < lastAskedForKey + Timeouts.settling else { throw error }
            }
            while .now < nextScan {
                if conversation.isCancelled { throw .cancelled }
                workers.pollOnce()
            }
        }
    }

    /// The suitable keys that have appeared since the last call. It does not block.
    func newcomers() throws(KeyError) -> [Found] {
        if .now >= nextScan { try scan() }
        return collect().map(\.key)
    }

    /// Starts to examine each key that is new, and returns all addresses.
    @discardableResult
    private func scan() throws(KeyError) -> [String] {
        nextScan = .now + Timeouts.betweenScans
        // An address that is listed twice would make the key wait for itself.
        var seen: Set<String> = []
        let addresses = addresses().filter { seen.insert($0).inserted }
        for address in addresses {
            let stamp = SystemFiles.changeStamp(of: Endpoint.path(of: address))
            if let status = statuses[address],
                status.isUnderWay || status.stamp == stamp && status.failure?.isTransient != true
            {
                continue
            }
            statuses[address] = KeyStatus(stamp: stamp)
            try workers.start { [examine] cancellation in
                (address, Result { () throws(KeyError) in try Self.open(address, unless: cancellation, examine) })
            }
        }
        return addresses
    }

    private static func open(
        _ address: String, unless cancellation: Cancellation, _ examine: (Device) throws(KeyError) -> Found
    ) throws(KeyError) -> Found {
        let deadline = ContinuousClock.now + Timeouts.busy
        while true {
            do { return try examine(Device(at: address, unless: cancellation)) } catch {
                // A key does not queue requests from several programs. It answers "busy", and expects a retry.
                guard error == .busy, .now < deadline else { throw error }
                usleep(UInt32(Timeouts.pollMilliseconds) * 1000)
            }
        }
    }

    private func collect() -> [(address: String, key: Found)] {
        workers.collect().compactMap { address, result in
            statuses[address]?.isUnderWay = false
            switch result {
            case .success(let key): return (address, key)
            case .failure(let error):
                // A forwarded key's socket may be there without the key.
                statuses[address]?.failure = error == .unplugged ? .noKey : error
                return nil
            }
        }
    }
}

extension Conversation {
    /// Use it only on the conversation's own thread.
    var cancellation: Cancellation { Cancellation { isCancelled } }
}

extension KeyError {
    /// Whether the key may be usable later without a replug.
    fileprivate var isTransient: Bool {
        switch self {
        case .noKey, .noPermission, .busy: true
        default: false
        }
    }

    fileprivate var callsForAnotherKey: Bool {
        [.noKey, .anotherModel, .tooOldToBeEnrolled, .noCredential, .alreadyEnrolled, .alreadyUsed].contains(self)
    }

    /// How likely this is to be about the key that the person meant.
    var relevance: Int {
        switch self {
        case .blockedByAlwaysUV, .needsReplug, .pinBlocked, .lacksHMACSecret, .cannotVerify, .insistsOnVerifying: 7
        case .noPermission, .busy, .refusesProbe, .mustBeNamed: 6
        case .noCredential, .alreadyEnrolled, .alreadyUsed, .untouched: 4
        case .anotherModel, .tooOldToBeEnrolled, .unplugged: 3
        case .notAKey: 2
        case .noKey: 1
        default: 5
        }
    }
}
