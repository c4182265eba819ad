/// An entry in the table of commands, from which parsing and help both come.
struct Command: Sendable {
    /// The words that select it: "factor add".
    let name: String
    /// Its operands as help shows them. One in square brackets may be left out.
    var operands: [String] = []
    var options: [Option] = []
    /// Whether its standard output is data, which rules out `--json`.
    var streams = false
    /// Whether it ends in `-- CMD…`, a program to run.
    var startsChild = false
    /// What to tell someone who gives one operand too many.
    var surplusAdvice = "A secret is never an argument."
    let summary: String
    var details = ""
    let examples: [String]
    let run: @Sendable (Invocation) throws -> Void

    var words: [String] { name.split(separator: " ").map(String.init) }

    var synopsis: String { ([name] + operands + (startsChild ? ["-- CMD…"] : [])).joined(separator: " ") }

    /// Every command, under the headings of `--help`.
    static let groups: [(heading: String, commands: [Command])] = [
        ("Every day", [.initialize, .unlock, .lock, .status, .put, .get, .show, .list, .find, .edit, .move, .remove]),
        ("History", [.history, .undo, .purge]),
        ("Documents", [.docPut, .docGet, .docOpen, .docList, .docMove, .docRemove, .docHistory, .docUndo, .docPurge]),
        ("For other programs", [.runProgram, .fill, .gitCredential]),
        (
            "Factors",
            [
                .factorAdd, .factorRemove, .factorRename, .factorList, .factorKinds, .passwd, .rotate, .policyShow,
                .policySet,
            ]
        ),
        ("Keeping and recovering", [.backup, .restore, .recover, .rebind, .importFile, .export, .destroy]),
        ("Managed vaults", [.signIn, .checkIn, .sync]),
        ("The machine", [.doctor, .log, .pluginCheck, .adopt, .vaults, .vaultsAssign, .agentStop]),
        ("Logging in", [.loginEnable, .loginDisable, .keyringEnable, .keyringDisable]),
    ]

    static var all: [Command] { groups.flatMap(\.commands) }
}
