extension Vault {
    /// Reading two clocks is not exact, and no machine sleeps and wakes within this.
    private static let shortestSleep = Duration.milliseconds(250)

    /// Locks if the machine has slept since the last call. Every step of every operation begins with this.
    ///
    /// A host that hears of a sleep beforehand locks then. This is for the sleep that nobody announced.
    package func lockIfSlept() {
        let asleep = clock.now().asleep
        let wasInUse = session.withLock { session in
            let before = session.asleep ?? asleep
            guard asleep > before + Self.shortestSleep else {
                session.asleep = before
                return false
            }
            session.asleep = asleep
            defer { session.apply(.lock) }
            return session.revokeOperations() > 0 || session.state == .unlocked
        }
        if wasInUse { report(.lockedAfterSleep) }
    }

    /// Whether it holds keys. Unlike ``status()``, this never waits for the disk.
    package var isUnlocked: Bool { session.withLock { $0.state == .unlocked } }
}
