/// Calls a host or a factor once this thread holds none of the vault's locks, so that either may call back into it.
package struct Callbacks: Sendable {
    let headerTurn: Turn<HeaderKeeper.State>
    let guessTurn: Turn<Void>
    let registry: Registry
    let observer: @Sendable (VaultEvent) -> Void

    package func report(_ event: VaultEvent) { outsideLocks { observer(event) } }

    /// Tells a factor to release what it holds for an enrolment that is gone.
    package func forget(_ enrollment: Enrollment) {
        outsideLocks { registry[enrollment.kind]?.forget(state: enrollment.state) }
    }

    private func outsideLocks(_ action: @escaping () -> Void) {
        headerTurn.whenNotHeld { guessTurn.whenNotHeld(action) }
    }
}
