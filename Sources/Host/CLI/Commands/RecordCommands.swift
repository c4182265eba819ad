import MortiseBase
import MortiseWire

extension Command {
    private static let defaultField = "password"

    static let put = Command(
        name: "put", operands: ["NAME", "[FIELD]"], options: [.ifAbsent],
        summary: "Store a value from standard input",
        details: """
            FIELD is password unless you name another: username, url, notes, totp or your own. A terminal asks for one
            hidden line. From a pipe or a file every byte is stored, a final line ending too, up to 1 MiB.
            """,
        examples: [
            "mortise put mail", "printf %s me@example.org | mortise put mail username",
            "mortise put ssh key < id_ed25519",
        ]
    ) { line in
        let field = line[optional: 1] ?? defaultField
        var request = Request(.put, [.name: line[0], .field: field])
        request.set(.ifAbsent, if: line.has(.ifAbsent))
        let isTyped = Descriptor.standardInput.isTerminal
        try Client(line).callUnlocked(
            request,
            input: isTyped
                ? .typed(Prompt("Value to store as the field \(field.quoted) of \(line[0].quoted)"))
                : .file(.standardInput))
        if isTyped { line.console.note("Stored.") }
    }

    static let get = Command(
        name: "get", operands: ["NAME", "[FIELD]"], streams: true,
        summary: "Print a value",
        details:
            "FIELD is password unless you name another. A pipe gets the exact bytes; a terminal, control characters as \\xNN.",
        examples: ["mortise get mail", "mortise get mail username", "mortise get ssh key | ssh-add -"]
    ) { line in
        var value = ByteWriter()
        try Client(line).callUnlocked(Request(.get, [.name: line[0], .field: line[optional: 1] ?? defaultField])) {
            value.append($0)
        }
        try line.console.show(value.written)
    }

    static let list = Command(
        name: "ls", operands: ["[PREFIX]"], summary: "List the names of records",
        examples: ["mortise ls", "mortise ls work/"]
    ) { line in
        try Client(line).showLines(of: Request(.list, [.name: line[optional: 0]]), as: "names", JSON.string)
    }

    static let remove = Command(
        name: "rm", operands: ["NAME"], summary: "Remove a record with all its fields", examples: ["mortise rm mail"]
    ) { line in
        try Client(line).callUnlocked(Request(.remove, [.name: line[0]]))
        if Descriptor.standardError.isTerminal { line.console.note("Removed.") }
    }

    static let export = Command(
        name: "export", options: Option.proof, streams: true,
        summary: "Print every record, unencrypted, as JSON Lines",
        details: "It needs a proof, and leaves documents out. For a copy to keep, `mortise backup` is safer.",
        examples: ["mortise export | jq -r .name", "mortise export | age -p > records.age"]
    ) { line in
        try Client(line).call(Request(.export)) { try Descriptor.standardOutput.write($0) }
    }
}
