import MortiseBase

/// Help, written from the table of commands.
enum Help {
    /// Every command, or those that start with `word`.
    static func overview(of word: String?) throws -> String {
        if let word {
            guard !family(word).isEmpty else { throw unknownCommand([word]) }
            return "Usage:\n" + Table.text(family(word).map { ["mortise \($0.synopsis)", $0.summary] })
        }
        let width = Command.all.map(\.synopsis.count).max() ?? 0
        let groups = Command.groups.map { heading, commands in
            "\(heading):\n" + Table.text(commands.map { [Table.pad($0.synopsis, to: width), $0.summary] })
        }
        return """
            Mortise keeps secrets in a vault that opens with a password, a PIN, a security key or a recovery key.

            Usage: mortise COMMAND [ARGUMENTS] [--json]

            \(groups.joined(separator: "\n"))
            Examples:
              mortise init
              mortise put mail
              mortise factor add fido2 --label "Blue key"
              mortise get mail

            Run `mortise help COMMAND` for its options and examples, and `mortise --version` for the version.

            """
    }

    static func page(_ command: Command) -> String {
        let options = (command.options + (command.streams ? [] : [.json])).map { option in
            [[option.rawValue, option.value].compactMap { $0 }.joined(separator: " "), option.summary]
        }
        var usage = [command.name] + command.operands + (options.isEmpty ? [] : ["[OPTIONS]"])
        if command.startsChild { usage.append("-- CMD…") }
        let sections = [
            "Usage: mortise \(usage.joined(separator: " "))\n",
            "\(command.summary).\n",
            command.details.isEmpty ? nil : "\(command.details)\n",
            options.isEmpty ? nil : "Options:\n" + Table.text(options),
            "Examples:\n" + command.examples.map { "  \($0)\n" }.joined(),
        ]
        return sections.compactMap { $0 }.joined(separator: "\n")
    }

    static func unknownCommand(_ words: [String]) -> MortiseError {
        guard let word = words.first else { return MortiseError(.badInput, "No command was given.") }
        guard family(word).isEmpty else {
            let choices = family(word).compactMap(\.words.last).joined(separator: ", ")
            return MortiseError(
                .badInput, "`\(word)` is followed by one of: \(choices).",
                remedy: .advice("Run `mortise help \(word)`."))
        }
        let near = Command.all.compactMap(\.words.first).map { (name: $0, edits: $0.difference(from: word).count) }
        let guess = near.filter { $0.edits <= 2 }.min { $0.edits < $1.edits }.map { "Did you mean `\($0.name)`? " }
        return MortiseError(
            .badInput, "There is no command \(word.quoted).",
            remedy: .advice("\(guess ?? "")`mortise --help` lists them all."))
    }

    private static func family(_ word: String) -> [Command] { Command.all.filter { $0.words.first == word } }
}
