import MortiseCore
import MortiseWire

/// Serves the requests behind `--clip` and `git-credential`.
struct ToolHandler: Handler {
    /// How often to check that the vault is still unlocked. An ordinary lock interrupts the request at once.
    private static let lockCheck = Duration.milliseconds(500)

    let context: RequestContext
    let unlocked: UnlockedVault

    /// Lasts as long as a secret may stay on the clipboard. The client clears the clipboard when this request ends.
    func timeClipboard() throws {
        let deadline = Machine.uptime + .seconds(Limits.clipboardSeconds)
        try connection.send(.data(Secret(copying: [])))
        while case let left = deadline - Machine.uptime, left > .zero {
            try connection.wait(for: min(left, Self.lockCheck))
            try unlocked.checkStillUnlocked()
        }
    }

    var git: GitHelper? {
        request.bytes(.credential).flatMap(GitCredential.init).map {
            GitHelper(vault: unlocked, credential: $0, changes: changes, tell: connection.notify)
        }
    }
}
