import MortiseBus
import MortiseSystem
import MortiseWire

/// An app's wish to have the vault unlocked.
struct PendingPrompt {
    unowned let app: App
    let number: Int
    /// The sandboxed app for which the portal asks.
    var sandbox: String?
    /// Is told whether the vault is unlocked now.
    let complete: (Bool) -> Void
}

/// Makes one request to unlock for all the apps that wait. The agent runs its dialog, as it does a command's.
final class PromptQueue {
    /// How long an app whose prompt was cancelled gets no other.
    private static let rest = Duration.seconds(10)

    /// The request that is under way. Closing it closes the dialog.
    private(set) var unlocking: Channel?
    private var waiting: [PendingPrompt] = []

    func checkRoom(for app: App) throws {
        guard app.prompts.count + waiting.count(where: { $0.app === app }) >= Limits.promptsPerClient else { return }
        throw BusError.standard("LimitsExceeded", "Too many prompts are open. Dismiss some first.")
    }

    func start(_ prompt: PendingPrompt) {
        prompt.app.rests = prompt.app.rests.filter { Machine.uptime < $0.value }
        guard prompt.app.rests[prompt.sandbox] == nil else { return prompt.complete(false) }
        waiting.append(prompt)
        guard unlocking == nil else { return }
        let process = String(prompt.app.process ?? 0)
        unlocking = try? AgentClient().send(Request(.unlock, [.onScreen: "", .screenOnly: "", .process: process]))
        if unlocking == nil { complete(isUnlocked: false) }
    }

    /// Takes prompts out of the queue without completing them.
    @discardableResult
    func withdraw(where isMeant: (PendingPrompt) -> Bool) -> [PendingPrompt] {
        let withdrawn = waiting.filter(isMeant)
        waiting.removeAll(where: isMeant)
        if waiting.isEmpty { unlocking = nil }
        return withdrawn
    }

    /// Reads the agent's next frame. Returns whether the vault is unlocked, or nil if the request goes on.
    func readReply() -> Bool? {
        switch try? unlocking?.receive(within: Limits.Wait.agent) {
        case .notice: nil
        case .done: true
        default: false
        }
    }

    func complete(isUnlocked: Bool) {
        unlocking = nil
        for prompt in exchange(&waiting, with: []) {
            if !isUnlocked { prompt.app.rests[prompt.sandbox] = Machine.uptime + Self.rest }
            prompt.complete(isUnlocked)
        }
    }
}
