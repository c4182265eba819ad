import MortiseSystem
import MortiseWire

extension Command {
    static let records = [put, get, show, list, find, edit, move, remove]
    static let defaultField = "password"

    static let put = Command(
        synopsis: "put NAME [FIELD]", summary: "Store a value from standard input, or a new password",
        options: [.ifAbsent, .allowEmpty, .generate, .length, .alphabet, .clip, .force],
        details: """
            FIELD is password unless you name another: username, url, notes, totp or your own. A terminal asks for one
            hidden line. From a pipe or a file every byte is stored, a final line ending too, up to 1 MiB. Empty input is
            refused, since that is what a failed command leaves in a pipe.

            --generate draws 24 characters from A-Za-z0-9_.@#%+=- and keeps any old value as the field previous-FIELD.
            """,
        examples: [
            "mortise put mail", "printf %s me@example.org | mortise put mail username",
            "mortise put ssh key < id_ed25519", "mortise put shop --generate --clip",
            "mortise put bank --generate --length 8 --alphabet 0-9",
        ]
    ) { line in
        let field = line[optional: 1] ?? defaultField
        if line.has(.generate) { return try generate(field, for: line) }
        if let stray = [Option.length, .alphabet, .clip].first(where: line.has) {
            throw Help.misuse(of: "put", "`put` takes \(stray.name) only with --generate.")
        }
        let request = Request(
            .put, [.name: line[0], .field: field, .ifAbsent: line[.ifAbsent], .allowEmpty: line[.allowEmpty]])
        let isTyped = Descriptor.standardInput.isTerminal
        try Client(line).callUnlocked(
            request,
            input: isTyped
                ? .typed(Prompt("Value to store as the field \(field.quoted) of \(line[0].quoted)"))
                : .file(.standardInput))
        if isTyped { console.note("Stored.") }
    }

    private static func generate(_ field: String, for line: Invocation) throws {
        let clipboard = try ClipboardCopy(for: line)
        let client = Client(line)
        var request = Request(
            .generate, [.name: line[0], .field: field, .passwordLength: line[.length], .alphabet: line[.alphabet]])
        request.set(.ifAbsent, if: line.has(.ifAbsent))
        try client.callUnlocked(request)
        if clipboard != nil || Descriptor.standardError.isTerminal {
            console.note("Stored a new password as the field \(field.quoted) of \(line[0].quoted).")
        }
        try clipboard?.copy(client.collect(Request(.get, [.name: line[0], .field: field])))
    }

    static let get = Command(
        synopsis: "get NAME [FIELD]", summary: "Print or copy a value",
        options: [.code, .clip, .previous], streams: true,
        details: """
            FIELD is password unless you name another, and with --code it is totp. A pipe gets the exact bytes; a terminal,
            control characters as \\xNN.
            """,
        examples: [
            "mortise get mail --clip", "mortise get mail username", "mortise get mail totp --code",
            "mortise get ssh key | ssh-add -", "mortise get mail --previous 1",
        ]
    ) { line in
        let clipboard = try ClipboardCopy(for: line)
        let isCode = line.has(.code)
        let field = line[optional: 1] ?? (isCode ? "totp" : defaultField)
        let request = Request(
            isCode ? .code : .get, [.name: line[0], .field: field, .previous: try line.count(.previous)])
        let value = try Client(line).collect(request)
        if let clipboard { return try clipboard.copy(value) }
        try console.show(
            ByteWriter.secret { text in
                text.append(value)
                if isCode { text.append("\n") }
            })
    }

    static let list = Command(
        synopsis: "ls [PREFIX]", summary: "List the names of records", options: [.deleted, .ifUnlocked],
        examples: ["mortise ls", "mortise ls work/", "mortise ls --deleted"]
    ) { line in
        try Client(line).showLines(
            of: Request(.list, [.name: line[optional: 0], .deleted: line[.deleted]]), as: "names", JSON.string)
    }

    static let show = Command(
        synopsis: "show NAME", summary: "Show a record's fields",
        options: [.reveal],
        surplusAdvice: "For one field, use `mortise get NAME FIELD`.",
        details: "Every value but username and url is hidden, unless you add --reveal.",
        examples: ["mortise show mail", "mortise show mail --reveal"]
    ) { line in
        var request = Request(.show, [.name: line[0], .reveal: line[.reveal]])
        request.set(.summary, if: !console.isJSON)
        let shown = try Client(line).collect(request)
        if console.isJSON { try console.showDocument(shown) } else { try console.show(shown) }
    }

    static let find = Command(
        synopsis: "find TEXT", summary: "List the records whose name, username or url has a text",
        surplusAdvice: "Put quotes around a text with spaces.",
        details: "Upper and lower case count as the same. No other field is searched.",
        examples: ["mortise find example.org"]
    ) { line in
        try Client(line).showLines(of: Request(.find, [.name: line[0]]), as: "names", JSON.string)
    }

    static let move = Command(
        synopsis: "mv OLD NEW", summary: "Rename a record, with its history",
        options: [.recursive, .force],
        surplusAdvice: "It renames one record, or with -r one prefix, at a time.",
        details: """
            It fails if NEW is taken. A NEW that ends in a slash is a folder to move it into. With -r, OLD and NEW are prefixes: every record that `mortise ls OLD` lists is
            renamed, or none is.
            """,
        examples: ["mortise mv mail work/mail", "mortise mv -r work/ old-job/"]
    ) { line in
        let isIntoFolder = !line.has(.recursive) && line[1].hasSuffix("/")
        let new = line[1] + (isIntoFolder ? line[0].split(separator: "/").last ?? "" : "")
        let request = Request(line.has(.recursive) ? .renamePrefix : .rename, [.name: line[0], .newName: new])
        let result = try Client(line).callUnlocked(request)
        guard line.has(.recursive) else { return console.confirm("Renamed.") }
        let count = try Count(encoded: result).value
        console.add(["records": .number(count)])
        console.confirm("Renamed \(count.counting("record")).")
    }

    static let remove = Command(
        synopsis: "rm NAME [FIELD]", summary: "Remove a record, or one of its fields",
        options: [.recursive, .force],
        surplusAdvice: "It removes one record, or with -r one prefix, at a time.",
        details: """
            What it removes is kept as a former version, which `mortise undo` brings back and `mortise purge` destroys.
            With -r, NAME is a prefix: every record that `mortise ls NAME` lists is removed, or none is.
            """,
        examples: ["mortise rm mail", "mortise rm mail notes", "mortise rm -r old-job/"]
    ) { line in
        let field = line[optional: 1]
        guard line.has(.recursive) else {
            try Client(line).callUnlocked(
                Request(field == nil ? .remove : .removeField, [.name: line[0], .field: field]))
            return console.confirm("Removed. `mortise undo NAME` brings it back.")
        }
        guard field == nil else {
            throw Help.misuse(of: "rm", "`rm -r` takes one prefix, and no field.")
        }
        let count = try Count(encoded: Client(line).callUnlocked(Request(.removePrefix, [.name: line[0]]))).value
        console.add(["records": .number(count)])
        console.confirm("Removed \(count.counting("record")). `mortise ls --deleted` lists what can be brought back.")
    }

    static let export = Command(
        synopsis: "export", summary: "Print every record, unencrypted, as JSON Lines",
        options: Option.proof, streams: true,
        details: """
            It needs a proof, and leaves documents out. A file that gets the output is made private first. For a copy to
            keep, `mortise backup` is safer.
            """,
        examples: ["mortise export | jq -r .name", "mortise export | age -p > records.age"]
    ) { line in
        try Descriptor.standardOutput.makePrivateIfRegular()
        try Client(line).call(Request(.export)) { try Descriptor.standardOutput.write($0) }
    }
}
