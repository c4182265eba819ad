import CMortiseBus
import MortiseBus
@_spi(System) import MortiseSystem
import Synchronization

/// While this exists, logind delays a sleep, for a few seconds at most. Without logind it does nothing.
final class SleepInhibitor: Sendable {
    private let held = Mutex<Descriptor?>(nil)

    init(reason: String) {
        // In a thread, so that a bus that hangs does not hold up the caller.
        try? startDetachedThread { [weak self] in
            guard let library = mortise_load_bus()?.pointee else { return }
            let reply = try? Bus(address: Bus.systemAddress, library: library)
                .ask("Inhibit", of: Bus.logind, with: ["sleep", "Mortise", reason, "delay"].map(BusValue.text))
            self?.held.withLock { $0 = reply?[0].asDescriptor }
        }
    }
}
