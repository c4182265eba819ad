/// Keeps what the device holds for a vault in step with its header, across failures and crashes.
package struct DeviceBindings {
    package let headers: HeaderKeeper

    private var journal: Journal { headers.journal }

    /// Runs `make`, in which the device key creates state for an enrolment. That state is kept until
    /// ``abandon(states:)``, and afterwards only if the header refers to it.
    func makeState(_ make: () throws -> [UInt8]) throws -> [UInt8] {
        try headers.withState { $0.statesBeingCreated += 1 }
        let made = Result(catching: make)
        try headers.withState { state in
            state.statesBeingCreated -= 1
            if case .success(let made) = made { state.pendingStates.append(made) }
        }
        return try made.get()
    }

    package func abandon(states: [[UInt8]]) {
        try? headers.withState { state in
            for abandoned in states {
                if let place = state.pendingStates.firstIndex(of: abandoned) { state.pendingStates.remove(at: place) }
            }
            releaseUnused(state)
        }
    }

    /// Tells the device key to release the state of enrolments that are gone, or that a failure or a crash interrupted.
    func releaseUnused(_ state: HeaderKeeper.State) {
        // State that an older copy does not refer to may belong to the newest copy, which can still be put back.
        guard state.statesBeingCreated == 0, let loaded = state.loaded, !loaded.header.isOlderCopy else { return }
        guard headers.store.isCertain() else { return }
        let used = loaded.header.enrollments.filter { $0.isLive && $0.strength == .guessable }
        loaded.device.keep(only: used.map(\.deviceState) + state.pendingStates, under: loaded.header.binding)
    }

    /// Creates `header`'s binding on the device key, and runs `body`, whose last step is the commit.
    ///
    /// Afterwards only one binding is left, the new or the old. After a crash, the next start removes the unused one.
    package func bind(_ header: Header, isFirst: Bool, _ body: () throws -> Void) throws {
        defer { try? headers.withState { _ in try settle() } }
        try headers.withState { _ in
            try? settle()
            try journal.setPendingBinding(Journal.PendingBinding(binding: header.binding, isFirst: isFirst))
            try journal.setBindings(journal.bindings() + [header.binding])
        }
        try headers.devices.key(of: header).create(header.binding)
        try body()
    }

    /// If a new binding was being made, destroys the one that the stored header does not use. The caller holds the
    /// header's turn.
    package func settle() throws {
        guard let new = try journal.pendingBinding() else { return }
        // The store decides, since a commit can report a failure after it has taken effect.
        let current = try headers.store.load()?.binding
        guard current == nil ? new.isFirst : headers.store.isCertain() else { return }
        let all = try journal.bindings()
        // Bindings that a new vault finds in its journal belong to another header, which may be put back.
        let spare = current != new.binding ? [new.binding] : new.isFirst ? [] : all.filter { $0 != current }
        try headers.devices.destroy(bindings: spare)
        try headers.store.discardPrepared()
        let kept = all.filter { !spare.contains($0) }
        // A managed vault that has lost its header needs its address for the next try.
        if current == nil, kept.isEmpty { try journal.setAddress(nil) }
        try journal.setBindings(kept)
        try journal.setPendingBinding(nil)
    }
}
