import MortiseCore
import MortiseWire

/// The requests behind `get --code`, `get --clip`, `put --generate` and `git-credential`.
struct ToolHandler {
    /// The usual locks end a request at once. This is how soon any other way out of `unlocked` is noticed.
    private static let lockCheck = Duration.milliseconds(500)

    let vault: UnlockedVault
    let request: Request
    let connection: Connection
    let output: Download
    let changes: ChangeLog

    func code() throws {
        let field = try request.required(.field)
        try output.write(OneTimeCode(record.field(namedIn: request), from: field).code(at: Machine.wallTime))
    }

    func generate() throws {
        let recipe = try PasswordRecipe(length: request.text(.passwordLength), alphabet: request.text(.alphabet))
        let field = try request.required(.field)
        if request.has(.ifAbsent) {
            try record.set(field, to: recipe.generate(), ifAbsent: true)
        } else if let kept = try record.supersede(field, with: recipe.generate()) {
            // Nobody has seen the new one yet, and the site will ask for the old one before it takes it.
            tell("The old value is kept as the field \(kept.quoted).")
        }
        changes.add("generated the field \(name: field) of the record \(name: try request.required(.name))")
    }

    /// Lasts as long as a secret may stay on the clipboard. Its client lets go when it ends, however it does.
    func timeClipboard() throws {
        let deadline = Machine.uptime + .seconds(Limits.clipboardSeconds)
        try connection.send(.data(Secret(copying: [])))
        while case let left = deadline - Machine.uptime, left > .zero {
            try connection.wait(for: min(left, Self.lockCheck))
            try vault.checkStillUnlocked()
        }
    }

    func getForGit() throws { if let answer = try git?.get() { try output.write(answer) } }

    var git: GitHelper? {
        request.bytes(.credential).flatMap(GitCredential.init).map {
            GitHelper(vault: vault, credential: $0, changes: changes, tell: tell)
        }
    }

    private var record: Record { get throws { try vault.record(request.required(.name)) } }

    private func tell(_ text: String) { try? connection.send(.notice(text)) }
}
