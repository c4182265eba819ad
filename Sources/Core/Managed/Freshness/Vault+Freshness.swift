extension Vault {
    /// A TPM's flash wears, and its own clock makes up for what is not anchored.
    private static let hardwareCheckpoints = Duration.seconds(3600)

    /// Drops the keys if the window has ended. It waits for no disk, and every step of every operation calls it.
    func judgeFreshness() {
        // Read under the mutex, or a thread that was held up would bring an uptime that runs backwards.
        if let cause = session.withLock({ $0.window == nil ? nil : $0.judge(at: clock.now()) }) {
            report(.wentStale(cause))
        }
    }

    /// Throws `reconnect` if the vault is stale. The database must have been opened.
    func checkFresh() throws {
        judgeFreshness()
        guard let staleness = session.withLock({ $0.window?.staleness }) else { return }
        saveElapsed()
        throw staleness
    }

    /// The header of a vault that may be opened. Every prompt for a factor comes after this.
    func freshHeader() throws -> Header {
        let header = try verifiedHeader()
        try checkFresh()
        return header
    }

    /// Writes down the time offline, so that a reboot does not forget it. Best effort: a full disk stops no unlock.
    ///
    /// An unlock calls it. A host does so after each lock, and on a timer.
    package func saveElapsed() {
        guard session.withLock({ $0.window != nil }) else { return }
        judgeFreshness()
        disk.withLock { disk in
            guard var storage = disk.storage, !storage.store.hasChanged, var membership = storage.header.membership,
                storage.header.window?.staleness == nil, let window = session.withLock({ $0.window })
            else { return }
            membership.freshness = window.freshness
            let step = storage.header.protection == .software ? .zero : Self.hardwareCheckpoints
            if window.staleness != nil || window.freshness.elapsed >= membership.checkpoint + step {
                membership.checkpoint = window.freshness.elapsed
            }
            try? storage.edit { $0.membership = membership }
            disk.storage = storage
        }
    }

    /// The window of a header that has just been read. Across a reboot the device's clock has a say too.
    func currentWindow(of storage: Storage) throws -> OfflineWindow? {
        guard var window = storage.header.window else { return nil }
        if window.freshness.bootID != clock.now().bootID {
            let powered = try storage.device.poweredTime(for: storage.header.binding)
            window.advance(to: clock.now(), powered: powered)
        }
        return window
    }

    /// What a host needs to time its check-ins. Nil unless an open vault is managed. It waits for no disk.
    package var offlineWindow: (length: Duration, isStale: Bool)? {
        session.withLock { $0.window.map { ($0.length, $0.staleness != nil) } }
    }
}
