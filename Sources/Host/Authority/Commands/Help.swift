import MortiseTerminal

/// What `--help` prints, made from the table of commands.
enum Help {
    static func overview(of commands: [Command]) -> String {
        """
        The server that managed Mortise vaults sign in to, check in with and sync from. It can read what it serves.

        Usage: mortise-authority --data DIR COMMAND [ARGUMENTS]

        \(Table.text(commands.map { [$0.synopsis, $0.summary] }))
        Each works while servers run, and holds from their next request. `mortise-authority help COMMAND` says more.

        """
    }

    static func page(of command: Command) -> String {
        let options = (command.options + Option.common).map {
            [$0.name + ($0.value.map { " " + $0 } ?? ""), $0.summary]
        }
        let paragraphs = [
            "Usage: mortise-authority --data DIR \(command.synopsis)", command.summary + ".", command.details,
        ]
        return paragraphs.filter { !$0.isEmpty }.map { $0 + "\n\n" }.joined() + "Options:\n" + Table.text(options)
    }
}
