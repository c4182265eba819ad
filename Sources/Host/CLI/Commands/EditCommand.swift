import MortiseBase
import MortiseWire

extension Command {
    static let edit = Command(
        synopsis: "edit NAME [FIELD]", summary: "Change a value in your editor", options: [.force],
        details: """
            FIELD is password unless you name another, and need not exist yet. The editor is $VISUAL or $EDITOR, and its
            file is in memory. If the editor fails, or leaves the file empty, nothing changes. The line ending that an
            editor adds to a single line is not stored.
            """,
        examples: ["mortise edit mail notes", "VISUAL='code --wait' mortise edit ssh config"]
    ) { line in
        let client = Client(line)
        let target: KeyValuePairs<Request.Argument, String?> = [
            .name: line[0], .field: line[optional: 1] ?? defaultField,
        ]
        // Checked here too, so that nobody edits a value that cannot be saved.
        try Request(.put, [.force: line[.force]]).checkMayChange(line[0])
        let old: Secret
        do { old = try client.collect(Request(.get, target)) } catch let error as MortiseError
            where error.code == .notFound
        {
            console.note("\(error.message) It is made if you save something.")
            old = Secret(copying: [])
        }
        let new = try Editor().edit(old).withoutAddedLineEnding(since: old)
        guard new.withExposedBytes({ $0.contains { $0 != 10 && $0 != 13 } }) else {
            throw MortiseError(
                .badInput, "The editor left the file empty, so nothing was changed.",
                advice: "To remove a field, run `mortise rm NAME FIELD`.")
        }
        guard !new.withExposedBytes({ new in old.withExposedBytes(new.elementsEqual) }) else {
            return console.note("Nothing was changed.")
        }
        while true {
            // The vault may have locked or gone offline meanwhile, which must not lose the edit.
            do {
                try Client(line).callUnlocked(Request(.put, target), input: .value(new))
                break
            } catch let error as MortiseError where error.code == .wrongSecret {
                console.note(error.message)
            } catch let error as MortiseError where error.code != .cancelled && error.code != .badInput {
                guard Answers(line).areTyped(at: .existing), let terminal = Terminal() else { throw error }
                console.note("\(error.message) \(error.hint)")
                _ = try terminal.ask(Prompt("Press Enter to try again, or Ctrl-C to give the edit up"), watching: nil)
            }
        }
        console.confirm("Stored.")
    }
}

extension Secret {
    /// Most editors add a final newline. It is not part of a password, and alone it is no change to a longer text.
    fileprivate func withoutAddedLineEnding(since old: Secret) -> Secret {
        withExposedBytes { new in
            old.withExposedBytes { old in
                let rest = new.dropLast()
                let isAdded = new.last == 10 && old.last != 10 && (!rest.contains(10) || rest.elementsEqual(old))
                return isAdded ? Secret(copying: rest) : self
            }
        }
    }
}
