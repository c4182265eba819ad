import MortiseCore
import MortiseTerminal

/// The help pages and usage errors of `mortise-authority`, written from the table of commands.
enum Help {
    /// Lists the commands that start with `word` or, with nil, all of them.
    static func overview(of word: String?) -> String {
        """
        The server that managed Mortise vaults sign in to, check in with and sync from. It can read what it serves.

        Usage: mortise-authority --data DIR COMMAND [ARGUMENTS]

        \(Table.text(parser.commands(startingWith: word).map { [$0.synopsis, $0.summary] }, indent: 2))
        Each works while servers run, and holds from their next request. `mortise-authority help COMMAND` says more.

        """
    }

    static func page(of command: Command) -> String {
        let paragraphs = [usage(of: command), command.summary + ".", command.details].filter { !$0.isEmpty }
        let options = Table.text(parser.options(of: command).map(\.helpRow), indent: 2)
        return paragraphs.map { $0 + "\n\n" }.joined() + "Options:\n" + options
    }

    static func error(for failure: ArgumentParser.Failure) -> MortiseError {
        switch failure {
        case .unknownOption(let name): badOption("There is no option \(name.quoted).")
        case .badValue(let option): badOption("\(option.name) takes \(option.value ?? "no value").")
        case .repeatedOption(let option, _): badOption("\(option.name) is given twice.")
        case .unknownCommand(let word): badCommand("There is no command \(word.quoted).")
        case .incompleteCommand(let word, let choices):
            badCommand("`\(word)` goes on with: \(choices.joined(separator: ", ")).")
        case .strayOption(let option, let command): misuse(of: command, "It does not take \(option.name).")
        case .surplusOperand(let command):
            misuse(of: command, "Too many arguments. \(command.surplusAdvice ?? "A secret is never one.")")
        case .missingOperand(let operand, let command): misuse(of: command, "\(operand) is missing.")
        case .missingChild(let command): misuse(of: command, "CMD is missing.")
        }
    }

    private static func usage(of command: Command) -> String {
        "Usage: mortise-authority --data DIR \(command.synopsis)"
    }

    private static func badOption(_ message: String) -> MortiseError {
        MortiseError(.badInput, message, advice: "Add --help to see the options. Other words can go after `--`.")
    }

    private static func badCommand(_ message: String) -> MortiseError {
        MortiseError(.badInput, message, advice: "`mortise-authority --help` lists the commands.")
    }

    private static func misuse(of command: Command, _ message: String) -> MortiseError {
        MortiseError(
            .badInput, "\(message) \(usage(of: command))", advice: "Run `mortise-authority help \(command.name)`.")
    }
}
