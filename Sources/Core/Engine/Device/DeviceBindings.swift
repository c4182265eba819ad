/// Keeps what the device holds for a vault in step with its header, across failures and crashes.
package struct DeviceBindings {
    package let headers: HeaderKeeper

    private var journal: Journal { headers.journal }

    /// Has the device make a state, which it keeps until ``abandon(states:)``, and after that if the header names it.
    func makeState(_ make: () throws -> [UInt8]) throws -> [UInt8] {
        try headers.withState { $0.statesInTheMaking += 1 }
        let made = Result(catching: make)
        try headers.withState { state in
            state.statesInTheMaking -= 1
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

    /// Has the device release what it holds for enrolments that are gone, or that a failure or a crash cut short.
    func releaseUnused(_ state: HeaderKeeper.State) {
        // What an older copy does not know of is the newest copy's, which can still be put back.
        guard state.statesInTheMaking == 0, let loaded = state.loaded, !loaded.header.isOlderCopy else { return }
        guard headers.store.isCertain() else { return }
        let used = loaded.header.enrollments.filter { $0.isLive && $0.strength == .guessable }
        loaded.device.keep(only: used.map(\.deviceState) + state.pendingStates, under: loaded.header.binding)
    }

    /// Has the device make `header`'s binding for `body`, whose last step is the commit.
    ///
    /// Afterwards only one binding is left, the new one or the old. If a crash comes first, the next start sees to that.
    package func bind(_ header: Header, isFirst: Bool, _ body: () throws -> Void) throws {
        defer { try? headers.withState { _ in try settle() } }
        try headers.withState { _ in
            try? settle()
            try journal.setUnsettled(Journal.Unsettled(binding: header.binding, isFirst: isFirst))
            try journal.setBindings(journal.bindings() + [header.binding])
        }
        try headers.devices.key(of: header).create(header.binding)
        try body()
    }

    /// Destroys whichever binding has lost, if a new one was being made. The caller has the header's turn.
    package func settle() throws {
        guard let new = try journal.unsettled() else { return }
        // The store decides, since a commit can report a failure after it has taken effect.
        let current = try headers.store.load()?.binding
        guard current == nil ? new.isFirst : headers.store.isCertain() else { return }
        let all = try journal.bindings()
        // Those that a new vault finds in its journal are some other header's, which may come back.
        let spare = current != new.binding ? [new.binding] : new.isFirst ? [] : all.filter { $0 != current }
        try headers.devices.destroy(bindings: spare)
        try headers.store.discardPrepared()
        let kept = all.filter { !spare.contains($0) }
        // A managed vault that has lost its header needs its address for the next try.
        if current == nil, kept.isEmpty { try journal.setAddress(nil) }
        try journal.setBindings(kept)
        try journal.setUnsettled(nil)
    }
}
