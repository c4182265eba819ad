/// Finds the right key among those plugged in, silently: no key blinks, and none is sent a PIN.
struct KeySearch {
    private let addresses: [String]
    private let isCancelled: () -> Bool

    init(addresses: [String], isCancelled: @escaping () -> Bool) {
        // A key that is named twice would have to wait for itself.
        var seen: Set<String> = []
        self.addresses = addresses.filter { seen.insert($0).inserted }
        self.isCancelled = isCancelled
    }

    /// The key that proves, by a signature, that it holds `credential`.
    func holder(of credential: Credential) throws(Fault) -> Device {
        var faults: [Fault] = []
        for address in addresses {
            do throws(Fault) {
                let key = try Device(at: address, isCancelled: isCancelled)
                try key.proveSilently(holds: credential)
                if credential.verification == .off, key.features.alwaysVerifies { throw .strandedByAlwaysUV }
                return key
            } catch {
                faults.append(error)
            }
        }
        throw Fault.mostTelling(of: faults)
    }

    /// The keys that could be enrolled as `wanted`, and hold none of `enrolled`. There is at least one.
    func candidates(for wanted: Verification?, besides enrolled: [Credential]) throws(Fault) -> [Device] {
        var (keys, faults): ([Device], [Fault]) = ([], [])
        for address in addresses {
            do throws(Fault) {
                let key = try Device(at: address, isCancelled: isCancelled)
                for credential in enrolled where try key.holds(credential) { throw .alreadyEnrolled }
                try key.features.checkSuitable(for: wanted ?? key.features.defaultVerification)
                keys.append(key)
            } catch {
                faults.append(error)
            }
        }
        guard !keys.isEmpty, !faults.contains(.cancelled) else { throw Fault.mostTelling(of: faults) }
        return keys
    }
}

extension Device {
    fileprivate func holds(_ credential: Credential) throws(Fault) -> Bool {
        do {
            try proveSilently(holds: credential)
            return true
        } catch {
            // A reset key may claim any credential, with a bad signature. The exclude list catches a true holder.
            guard [.anotherKey, .refusesProbe, .lied(.badSignature)].contains(error) else { throw error }
            return false
        }
    }
}

extension Fault {
    /// Of the reasons why each key would not do, the one that is most likely to be about the key that was meant.
    fileprivate static func mostTelling(of faults: [Fault]) -> Fault {
        faults.max { $0.weight < $1.weight } ?? .noKey
    }

    private var weight: Int {
        switch self {
        case .cancelled: 6
        case .strandedByAlwaysUV, .lacksHMACSecret, .cannotVerify, .insistsOnVerifying: 5
        case .noPermission, .busy, .refusesProbe: 4
        case .anotherKey, .alreadyEnrolled: 2
        case .notAKey: 1
        case .noKey: 0
        default: 3
        }
    }
}
