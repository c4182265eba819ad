import Glibc
import MortiseCore
import MortiseWire
import Synchronization

/// Lets one request at a time prompt on a user's screen, through their desktop service.
///
/// The service leaves a connection here. A request takes it, sends its prompts down it, and closes it when it ends.
/// Answers come straight to the agent, so the program that asked never sees one.
final class ScreenPrompts: Sendable {
    private static let attempts = 3
    /// How long a process whose prompt was cancelled gets no other.
    private static let rest = Duration.seconds(10)
    /// How long the service may take to leave its next connection.
    private static let renewal = Duration.seconds(2)

    private struct State {
        var service: Connection?
        /// The uptime at which the service was last known to be running. It needs a moment to find a new agent too.
        var lastSeen = Machine.uptime - .seconds(1)
        var isInUse = false
        var cancellations = 0
        var lastCancelled: (pid: pid_t, time: Duration)?
    }

    private let state = Mutex(State())

    func attach(_ service: Connection) { state.withLock { $0.service = service } }

    /// Runs `body` with a dialog, again after a wrong answer. It gets none if no desktop service is running.
    ///
    /// Returns nil as soon as `isNeedless` holds, as when another prompt has unlocked the vault. Those that wait for such
    /// a prompt share its cancellation too.
    func run<Value>(
        for context: RequestContext, saying heading: String, unless isNeedless: (@Sendable () -> Bool)?,
        _ body: (ScreenDialog?) throws -> Value
    ) throws -> Value? {
        let client = context.connection
        let cancellations = try state.withLock { state in
            // If the service itself asks, it may have only just started this agent.
            if context.request.has(.process) { state.lastSeen = Machine.uptime }
            // The desktop service asks for many apps, and tells them apart itself.
            if let last = state.lastCancelled, last.pid == client.pid, !context.request.has(.process),
                Machine.uptime < last.time + Self.rest
            {
                throw ScreenDialog.cancelled
            }
            return state.cancellations
        }
        var service: Connection?
        while !take(&service) {
            try client.wait(for: .milliseconds(20))
            guard let isNeedless else { continue }
            if isNeedless() { return nil }
            guard state.withLock({ $0.cancellations }) == cancellations else { throw ScreenDialog.cancelled }
        }
        guard let service else { return try body(nil) }
        defer { state.withLock { $0.isInUse = false } }
        let dialog = ScreenDialog(on: service, for: client, heading: heading, isNeedless: isNeedless ?? { false })
        for attempt in 1...Self.attempts {
            do { return try body(dialog) } catch {
                if isNeedless?() == true { return nil }
                let error = MortiseError(error)
                guard error.code != .cancelled, !service.isHungUp else {
                    if service.isHungUp { noteCancellation(of: client) }
                    throw service.isHungUp ? ScreenDialog.cancelled : error
                }
                dialog.send(.failure(error))
                guard attempt < Self.attempts, error.code == .wrongSecret else {
                    // Otherwise each request that waits would ask in its turn.
                    noteCancellation(of: client)
                    throw error
                }
            }
        }
        return nil
    }

    /// Returns false if the caller must wait. Otherwise `service` is nil only if there is none.
    private func take(_ service: inout Connection?) -> Bool {
        state.withLock { state in
            guard !state.isInUse else { return false }
            guard let waiting = state.service.take(), !waiting.isHungUp else {
                return Machine.uptime > state.lastSeen + Self.renewal
            }
            service = waiting
            state.isInUse = true
            state.lastSeen = Machine.uptime
            return true
        }
    }

    private func noteCancellation(of client: Connection) {
        state.withLock { state in
            state.cancellations += 1
            state.lastCancelled = (client.pid, Machine.uptime)
        }
    }
}

/// One request's prompts on the screen. The service hangs up if the person cancels.
struct ScreenDialog: Sendable {
    static let cancelled = MortiseError(.cancelled, "The prompt on the screen was cancelled.")

    private let service: Connection
    private let client: Connection
    private let isNeedless: @Sendable () -> Bool

    fileprivate init(
        on service: Connection, for client: Connection, heading: String, isNeedless: @escaping @Sendable () -> Bool
    ) {
        self.service = service
        self.client = client
        self.isNeedless = isNeedless
        try? service.send(.data(Secret(copying: heading.utf8)))
    }

    var isCancelled: Bool { service.isHungUp || client.isHungUp }

    /// Shows something that needs no answer. Best effort.
    func send(_ message: Message) { try? service.send(message) }

    func ask(_ prompt: Prompt, at stage: Stage) throws -> Secret {
        try service.ask(.prompt(prompt, stage)) {
            try client.checkWanted()
            if isNeedless() { throw Self.cancelled }
        }
    }
}

extension Handler {
    /// Runs `body`, which may prompt: on the screen if the request asks for that, and otherwise through its client.
    ///
    /// With `isToUnlock`, it returns nil if the vault is unlocked by other means first.
    func prompting<Value>(isToUnlock: Bool, _ body: (RequestContext) throws -> Value) throws -> Value? {
        guard request.has(.onScreen), context.dialog == nil else { return try body(context) }
        let userState = userState
        let isUnlocked: @Sendable () -> Bool = { userState.openedVault?.lockState.isUnlocked == true }
        if isToUnlock, isUnlocked() { return nil }
        let wish =
            isToUnlock
            ? "asks to unlock your Mortise vault"
            : "needs you to confirm a request to Mortise (\(request.operation.rawValue))"
        return try userState.screen.run(
            for: context, saying: "\(changes.callingProgram) \(wish).", unless: isToUnlock ? isUnlocked : nil
        ) { dialog in
            guard dialog != nil || !request.has(.screenOnly) else { throw MortiseError.locked }
            var context = context
            context.dialog = dialog
            return try body(context)
        }
    }
}
