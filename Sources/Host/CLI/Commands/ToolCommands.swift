import Glibc
import MortiseSystem
import MortiseWire

extension Command {
    static let tools = [runProgram, fill, gitCredential]

    static let fill = Command(
        synopsis: "fill URL", summary: "Find the logins for a web page",
        details: """
            A record suits a page if its url field is of the same site. Exact hosts come first. Passwords are printed only
            with --json. Making sure that it is this page which asks is the caller's job.
            """,
        examples: ["mortise fill https://example.org/login", "mortise fill --json https://example.org/login"]
    ) { line in
        var request = Request(.fill, [.url: line[0]])
        request.set(.summary, if: !console.isJSON)
        let matches = try Client(line).collect(request)
        if console.isJSON { return try console.showDocument(matches) }
        guard Descriptor.standardOutput.isTerminal else { return try console.show(matches) }
        let rows = matches.withExposedBytes { lines in
            lines.split(separator: UInt8(ascii: "\n")).map { row in
                row.split(separator: UInt8(ascii: "\t"), omittingEmptySubsequences: false)
                    .map { String(decoding: $0, as: UTF8.self) }
            }
        }
        guard !rows.isEmpty else { return console.note("No login suits that page.") }
        try Descriptor.standardOutput.write(Table.text([["NAME", "USERNAME", "URL"]] + rows))
    }

    static let runProgram = Command(
        synopsis: "run -- CMD…", summary: "Run a program with secrets in its environment",
        options: [.env], streams: true,
        details: """
            FIELD is password unless you name another. Nothing is started unless every secret is found. The exit status is
            the program's.
            """,
        examples: ["mortise run --env PGUSER:username=db --env PGPASSWORD=db -- psql"]
    ) { line in
        let wanted = try Variable.all(in: line)
        let client = Client(line)
        let variables = try wanted.map { variable in
            let value = try client.collect(Request(.get, [.name: variable.record, .field: variable.field]))
                .withoutLineEnding
            try variable.check(value)
            return (variable.name, value)
        }
        exit(try ChildProcess(words: line.childWords, variables: variables).run())
    }

    static let gitCredential = Command(
        synopsis: "git-credential get|store|erase", summary: "Keep git's passwords, as its credential helper",
        streams: true,
        details: "It changes only records that it made, which are under git/.",
        examples: ["git config --global credential.helper '!mortise git-credential'"]
    ) { line in
        let operations: [String: Request.Operation] = ["get": .gitGet, "store": .gitStore, "erase": .gitErase]
        // Git asks its helpers to ignore any operation that they do not know.
        guard let operation = operations[line[0]] else { return }
        var request = Request(operation)
        request.add(.credential, try readCredential())
        let mayAsk = !["0", "false", "no", "off"].contains(environment("GIT_TERMINAL_PROMPT")?.lowercased())
        try console.show(Client(line).collect(request, offeringUnlock: mayAsk))
    }

    /// Git's lines, up to an empty one or the end.
    private static func readCredential() throws -> Secret {
        var text = ByteWriter()
        var previous = UInt8(ascii: "\n")
        while case let part = try Descriptor.standardInput.readSome(upTo: 4096), part.count > 0 {
            let isOver = part.withExposedBytes { bytes in
                for byte in bytes {
                    if byte == UInt8(ascii: "\n"), previous == byte { return true }
                    text.u8(byte)
                    previous = byte
                }
                return false
            }
            guard text.count <= Limits.gitCredentialBytes else {
                throw MortiseError(.badInput, "Git's credential is larger than \(Limits.gitCredentialBytes >> 10) KiB.")
            }
            if isOver { break }
        }
        return text.written
    }
}

/// One `--env VAR[:FIELD]=NAME`.
private struct Variable {
    let name: String
    let field: String
    let record: String

    static func all(in line: Invocation) throws -> [Variable] {
        let variables = try line.values(of: .env).map(Variable.init)
        guard !variables.isEmpty else { throw refusal("No secret is named.") }
        guard Set(variables.map(\.name)).count == variables.count else { throw refusal("A variable is set twice.") }
        return variables
    }

    /// The text may be a secret that was put here by mistake, so no error repeats it.
    private init(_ text: String) throws {
        let sides = text.utf8.split(separator: UInt8(ascii: "="), maxSplits: 1, omittingEmptySubsequences: false)
        let target = sides[0].split(separator: UInt8(ascii: ":"), maxSplits: 1, omittingEmptySubsequences: false)
            .map { String(decoding: $0, as: UTF8.self) }
        guard sides.count == 2, target[0].first?.isNumber == false,
            target[0].allSatisfy({ $0.isASCII && ($0.isLetter || $0.isNumber || $0 == "_") })
        else { throw Self.refusal("--env takes VAR[:FIELD]=NAME, where VAR is letters, digits and underscores.") }
        name = target[0]
        field = target.count == 2 ? target[1] : Command.defaultField
        record = String(decoding: sides[1], as: UTF8.self)
    }

    func check(_ value: Secret) throws {
        let hasZero = value.withExposedBytes { $0.contains(0) }
        guard hasZero || name.utf8.count + value.count + "=\0".utf8.count > Limits.variableBytes else { return }
        throw MortiseError(
            .badInput,
            "The field \(field.quoted) of \(record.quoted) \(hasZero ? "has a zero byte" : "is too large"), "
                + "so no variable can hold it. Nothing was started.",
            advice: "Pass it through a pipe, with `mortise get`.")
    }

    private static func refusal(_ message: String) -> MortiseError {
        MortiseError(.badInput, message, advice: "Name each like `--env TOKEN=github --env USER:username=mail`.")
    }
}
