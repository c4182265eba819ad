import MortiseBase

/// The help pages and usage errors of `mortise`, written from the table of commands.
enum Help {
    /// Lists the commands that start with `word` or, with nil, all of them.
    static func overview(of word: String?) -> String {
        let commands = parser.commands(startingWith: word)
        guard word == nil else {
            return "Usage:\n" + Table.text(commands.map { ["mortise \($0.synopsis)", $0.summary] }, indent: 2)
        }
        let width = commands.map(\.synopsis.count).max() ?? 0
        let groups = commandGroups.map { heading, commands in
            "\(heading):\n" + Table.text(commands.map { [Table.pad($0.synopsis, to: width), $0.summary] }, indent: 2)
        }
        return """
            Mortise keeps secrets in a vault that opens with a password, a PIN, a security key or a recovery key.

            Usage: mortise COMMAND [ARGUMENTS] [--json]

            \(groups.joined(separator: "\n"))
            Examples:
              mortise setup
              mortise put mail
              mortise factor add fido2 --label "Blue key"
              mortise get mail

            Run `mortise help COMMAND` for its options and examples, and `mortise --version` for the version.

            """
    }

    static func page(_ command: Command) -> String {
        let options = parser.options(of: command).map(\.helpRow)
        var usage = command.words + command.operands + (options.isEmpty ? [] : ["[OPTIONS]"])
        if command.startsChild { usage.append(Command.childOperand) }
        let sections = [
            "Usage: mortise \(usage.joined(separator: " "))\n",
            "\(command.summary).\n",
            command.details.isEmpty ? nil : "\(command.details)\n",
            options.isEmpty ? nil : "Options:\n" + Table.text(options, indent: 2),
            "Examples:\n" + command.examples.map { "  \($0)\n" }.joined(),
        ]
        return sections.compactMap { $0 }.joined(separator: "\n")
    }

    static func error(for failure: ArgumentParser.Failure) -> MortiseError {
        switch failure {
        case .unknownOption(let name):
            return MortiseError(
                .badInput, "There is no option \(name.quoted).",
                advice: "Add `--help` to see the options. A name that starts with a dash goes after `--`.")
        case .badValue(let option):
            return MortiseError(.badInput, "\(option.name) takes \(option.value ?? "no value").")
        case .unknownCommand(let word):
            let guess = nearestCommand(to: word).map { "Did you mean `\($0)`? " } ?? ""
            return MortiseError(
                .badInput, "There is no command \(word.quoted).", advice: "\(guess)`mortise --help` lists them all.")
        case .incompleteCommand(let word, let choices):
            return misuse(of: word, "`\(word)` is followed by one of: \(choices.joined(separator: ", ")).")
        case .strayOption(let option, let command):
            let reason = option == .json ? "Its output is data. " : ""
            return misuse(of: command.name, "`\(command.name)` does not take \(option.name).", advice: reason)
        case .repeatedOption(let option, let command):
            return misuse(of: command.name, "\(option.name) is given twice.")
        case .surplusOperand(let command):
            let way = command.options.contains(.with) ? "A way is named with --with. " : ""
            let advice = "\(way)\(command.surplusAdvice ?? "A secret is never an argument.") "
            return misuse(of: command.name, "Too many arguments. Usage: mortise \(command.synopsis)", advice: advice)
        case .missingOperand(let operand, let command):
            return misuse(of: command.name, "\(operand) is missing. Usage: mortise \(command.synopsis)")
        case .missingChild(let command):
            return misuse(of: command.name, "The program to run goes after `--`. Usage: mortise \(command.synopsis)")
        }
    }

    /// A usage error that points to the help of `command`.
    static func misuse(of command: String, _ message: String, advice: String = "") -> MortiseError {
        MortiseError(.badInput, message, advice: "\(advice)Run `mortise help \(command)`.")
    }

    private static func nearestCommand(to word: String) -> String? {
        let names = parser.commands(startingWith: nil).compactMap(\.words.first)
        let near = names.map { (name: $0, edits: $0.difference(from: word).count) }.filter { $0.edits <= 2 }
        return near.min { $0.edits < $1.edits }?.name
    }
}
