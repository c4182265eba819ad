import MortiseBus
import MortiseSystem
import MortiseWire

// Locking, unlocking, and the prompts that unlock.
extension Call {
    /// Apps expect the very paths that they gave.
    func unlock() throws -> [BusValue] {
        let (temporary, stored) = givenPaths()
        guard !stored.isEmpty, (try? VaultItems().search([], in: AppItem.noCollection))?.isOpen != true else {
            return [.paths(temporary + stored), SecretNames.none]
        }
        return [.paths(temporary), try offerPrompt(ifDismissed: .paths([])) { .paths(stored) }]
    }

    /// All collections are under one key, which only a full lock drops.
    func lock() throws -> [BusValue] {
        let stored = givenPaths().stored
        if !stored.isEmpty { try AgentClient().call(Request(.lock)) }
        return [.paths(stored), SecretNames.none]
    }

    /// Returns the path of a prompt that unlocks the vault, and then completes with `result`.
    func offerPrompt(ifDismissed nothing: BusValue, _ result: @escaping () throws -> BusValue) throws -> BusValue {
        try service.prompts.checkRoom(for: app)
        let number = service.newNumber()
        let path = SecretObject.prompt(number).path
        app.prompts[number] = PendingPrompt(app: app, number: number) { [service, name = app.name] isUnlocked in
            let value = isUnlocked ? try? result() : nil
            try? service.bus.signal(
                "Completed", of: Interface.prompt.name, at: path, to: name,
                with: [.flag(value == nil), .variant(value ?? nothing)])
        }
        return .path(path)
    }

    /// The reply goes first, since the prompt may complete at once.
    func startPrompt(isDismissed: Bool) throws -> [BusValue]? {
        guard case .prompt(let number) = object,
            let prompt = app.prompts.removeValue(forKey: number)
                ?? (isDismissed ? service.prompts.withdraw { $0.app === app && $0.number == number }.first : nil)
        else { throw BusError.noSuchObject }
        try service.bus.reply(to: message, with: [])
        if isDismissed { prompt.complete(false) } else { service.prompts.start(prompt) }
        return nil
    }

    private func givenPaths() -> (temporary: [String], stored: [String]) {
        let objects = self[0].asPaths.compactMap { path in
            // An alias needs no resolving, which a vault that is away could not do.
            SecretObject(path: path) { $0 == "session" ? AppItem.sessionCollection : AppItem.loginCollection }
                .flatMap { $0.place == nil ? nil : (path: path, isTemporary: $0.isInSessionCollection) }
        }
        return (objects.filter(\.isTemporary).map(\.path), objects.filter { !$0.isTemporary }.map(\.path))
    }
}
