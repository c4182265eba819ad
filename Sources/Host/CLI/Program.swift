import Glibc
import MortiseBase
import MortiseWire

/// Every command, under the headings of `--help`. Each list is declared in one of the files in `Commands`.
let commandGroups: [(heading: String, commands: [Command])] = [
    ("Every day", Command.basics + Command.records),
    ("History", Command.recordVersions),
    ("Documents", Command.documents + Command.documentVersions),
    ("For other programs", Command.tools),
    ("Keys, folders and disks", Command.keys + Command.folders + Command.disks),
    ("The desktop", Command.desktop + Command.sshKeys),
    ("Factors", Command.factors),
    ("Keeping and recovering", Command.safekeeping),
    ("Managed vaults", Command.managed),
    ("The machine", Command.machine),
    ("Logging in", Command.logins + Command.keyring),
]

let parser = ArgumentParser(commandGroups.flatMap(\.commands), commonOptions: [.json])

/// The whole of `mortise`. It exits with the status of any error.
package func runCommand() {
    do {
        ChildProcess.usualMask = umask(0o077)
        try hardenProcess()
        Interruption.install(json: console.isJSON)
        try run(commandLineWords())
        try console.finish()
    } catch {
        var error = (error as? ArgumentParser.Failure).map(Help.error) ?? MortiseError(error)
        if error.code == .unenrolled, let advice = Adoption.advice {
            error = MortiseError(.unenrolled, error.message, advice: advice)
        }
        console.fail(error)
        exit(Int32(error.code.rawValue))
    }
}

private func run(_ words: [String]) throws {
    func show(help: String) throws { try console.show(help, json: ["help": .string(help)]) }
    switch try parser.parse(words) {
    case .run(let command, let line): try command.run(line)
    case .showVersion: try console.show("mortise \(mortiseVersion)\n", json: ["version": .string(mortiseVersion)])
    case .showHelp(let command): try show(help: Help.page(command))
    case .listCommands(let word): try show(help: Help.overview(of: word))
    case .nothing: throw MortiseError(.badInput, "No command was given.")
    }
}
