/// An entry in the table of commands, from which parsing and help both come.
struct Command: Sendable {
    /// Its words, and then its operands in capitals. One in square brackets may be left out.
    let synopsis: String
    let summary: String
    var options: [Option] = []
    var details = ""
    let run: @Sendable (Invocation) throws -> Void

    private var parts: [String] { synopsis.split(separator: " ").map(String.init) }

    var words: [String] { parts.filter { $0 == $0.lowercased() } }

    var operands: [String] { Array(parts.dropFirst(words.count)) }

    static let all: [Command] = [
        .initialize, .key, .serve, .policySet, .policyShow, .userAdd, .userList, .userPasswd, .userTOTP, .userPin,
        .userUnpin,
        .userDisable, .userEnable, .deviceList, .deviceRevoke, .recordPut, .recordImport, .recordList, .recordRemove,
        .recordHistory, .recordUndo, .recordPurge, .docPut, .docList, .docRemove, .docHistory, .docUndo, .docPurge,
        .log, .backup,
    ]
}

struct Option: Hashable, Sendable {
    let name: String
    /// What help calls its value. Nil if it takes none.
    let value: String?
    let summary: String

    init(_ name: String, _ value: String?, _ summary: String) {
        self.name = name
        self.value = value
        self.summary = summary
    }

    static let data = Option("--data", "DIR", "The authority's folder")
    static let database = Option("--database", "URL", "Use this PostgreSQL database; `init` remembers it in DIR")
    static let help = Option("--help", nil, "Show help")
    static let version = Option("--version", nil, "Show the version")
    static let json = Option("--json", nil, "Print one JSON document, on failure too")
    static let account = Option("--account", "NAME", "Only those of this account")

    /// What every command takes.
    static let common: [Option] = [.data, .database]
}
