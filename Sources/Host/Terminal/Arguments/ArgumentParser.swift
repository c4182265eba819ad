/// Parses a command line against a table of commands. Options may come before, between or after the other words.
package struct ArgumentParser: Sendable {
    /// What a valid command line asks for.
    package enum Action {
        case run(Command, Invocation)
        case showVersion
        case showHelp(Command)
        /// List the commands that start with a word or, with nil, all of them.
        case listCommands(startingWith: String?)
        /// There are options, but no command.
        case nothing
    }

    /// Why a command line is invalid. Each program puts these into its own words.
    package enum Failure: Error {
        case unknownOption(String)
        /// The option lacks its value, or is a flag and has one.
        case badValue(Option)
        case unknownCommand(String)
        /// `word` starts several commands, and was not followed by one of `choices`.
        case incompleteCommand(word: String, choices: [String])
        case strayOption(Option, Command)
        case repeatedOption(Option, Command)
        /// The surplus operand is left out, since it may be a secret that belonged on standard input.
        case surplusOperand(Command)
        case missingOperand(String, Command)
        case missingChild(Command)
    }

    private let commands: [Command]
    private let commonOptions: [Option]
    private let isStrict: Bool

    /// Every command takes `commonOptions`. A strict parser also refuses a repeated flag, and a value that is empty or `--`.
    package init(_ commands: [Command], commonOptions: [Option], isStrict: Bool = false) {
        self.commands = commands
        self.commonOptions = commonOptions
        self.isStrict = isStrict
    }

    package func options(of command: Command) -> [Option] {
        command.options + commonOptions.filter { $0 != .json || !command.streams }
    }

    package func commands(startingWith word: String?) -> [Command] {
        commands.filter { word == nil || $0.words.first == word }
    }

    package func parse(_ words: [String]) throws(Failure) -> Action {
        var (line, trailingCount) = try scan(words)
        if line.has(.version) { return .showVersion }
        let startsWithHelp = line.operands.first == "help"
        if startsWithHelp { line.operands.removeFirst() }
        let wantsHelp = startsWithHelp || line.has(.help) || words.isEmpty
        guard let word = line.operands.first else { return wantsHelp ? .listCommands(startingWith: nil) : .nothing }

        // Every run of the program comes this way, so the cheap test of the prefix goes first.
        let family = commands.filter { $0.synopsis.utf8.starts(with: word.utf8) && $0.words.first == word }
        guard !family.isEmpty else { throw .unknownCommand(word) }
        let matches = family.filter { line.operands.starts(with: $0.words) }
        guard let command = matches.max(by: { $0.words.count < $1.words.count }) else {
            if wantsHelp { return .listCommands(startingWith: word) }
            throw .incompleteCommand(word: word, choices: family.compactMap(\.words.last))
        }
        if wantsHelp { return .showHelp(command) }
        line.operands.removeFirst(command.words.count)
        if let value = command.operandOption.flatMap({ line[$0] }) { line.operands.insert(value, at: 0) }
        if command.startsChild { try splitOffChild(from: &line, trailingCount: trailingCount, of: command) }
        try check(line, against: command)
        return .run(command, line)
    }

    /// Sorts the words into options and operands. `trailingCount` is how many operands followed the first `--`.
    private func scan(_ words: [String]) throws(Failure) -> (Invocation, trailingCount: Int) {
        var line = Invocation()
        var rest = words[...]
        while let word = rest.popFirst(), word != "--" {
            guard word.utf8.first == UInt8(ascii: "-"), word != "-" else {
                line.operands.append(word)
                continue
            }
            let parts = word.split(separator: "=", maxSplits: 1, omittingEmptySubsequences: false).map(String.init)
            let known = commonOptions + [.help, .version] + commands.flatMap(\.options)
            guard let option = word == "-h" ? .help : known.first(where: { $0.name == parts[0] }) else {
                throw .unknownOption(parts[0])
            }
            let takesNext = option.value != nil && !(isStrict && rest.first == "--")
            let value = parts.count == 2 ? parts[1] : takesNext ? rest.popFirst() : nil
            guard (value == nil) == (option.value == nil), !isStrict || value != "" else { throw .badValue(option) }
            line.options.append((option, value ?? ""))
        }
        line.operands += rest
        return (line, rest.count)
    }

    private func splitOffChild(from line: inout Invocation, trailingCount: Int, of command: Command) throws(Failure) {
        let leading = max(0, line.operands.count - trailingCount)
        let wanted = command.operands.count
        // A name that starts with a dash stands between two `--`: `doc open -- -name -- CMD`.
        let isBetween = leading < wanted && line.operands.dropFirst(wanted).first == "--"
        line.childWords = Array(line.operands.dropFirst(isBetween ? wanted + 1 : leading))
        line.operands = Array(line.operands.prefix(isBetween ? wanted : leading))
        guard !line.childWords.isEmpty else { throw .missingChild(command) }
    }

    private func check(_ line: Invocation, against command: Command) throws(Failure) {
        for (option, _) in line.options {
            guard options(of: command).contains(option) else { throw .strayOption(option, command) }
            let mayRepeat = option.isRepeatable || option.value == nil && !isStrict
            guard mayRepeat || line.values(of: option).count == 1 else { throw .repeatedOption(option, command) }
        }
        guard line.operands.count <= command.operands.count else { throw .surplusOperand(command) }
        if let missing = command.operands.dropFirst(line.operands.count).first, !missing.hasPrefix("[") {
            throw .missingOperand(missing, command)
        }
    }
}
