import MortiseBase
import MortiseWire

/// A command line, parsed and checked against the table of commands.
struct Invocation {
    let console: Console
    private var operands: [String] = []
    private var options: [(option: Option, value: String)] = []
    /// How many words followed the first `--`.
    private var trailingCount = 0
    /// The program and arguments after `--`. Never empty for a command that starts a child.
    private(set) var childWords: [String] = []

    static func run(_ words: [String], console: Console) throws {
        var invocation = try Invocation(words, console: console)
        if invocation.has(.version) {
            return try console.show("mortise \(mortiseVersion)\n", json: ["version": .string(mortiseVersion)])
        }
        var wantsHelp = invocation.has(.help) || words.isEmpty
        if invocation.operands.first == "help" {
            invocation.operands.removeFirst()
            wantsHelp = true
        }
        let command = Command.all.filter { invocation.operands.starts(with: $0.words) }.max {
            $0.words.count < $1.words.count
        }
        if wantsHelp {
            let help = try command.map(Help.page) ?? Help.overview(of: invocation.operands.first)
            return try console.show(help, json: ["help": .string(help)])
        }
        guard let command else { throw Help.unknownCommand(invocation.operands) }
        invocation.operands.removeFirst(command.words.count)
        if command.startsChild { try invocation.splitOffChild(of: command) }
        try invocation.check(against: command)
        try command.run(invocation)
    }

    private init(_ words: [String], console: Console) throws {
        self.console = console
        var words = words[...]
        while let word = words.popFirst() {
            if word == "--" {
                operands += words
                trailingCount = words.count
                return
            }
            guard word.utf8.first == UInt8(ascii: "-"), word != "-" else {
                operands.append(word)
                continue
            }
            let parts = word.split(separator: "=", maxSplits: 1, omittingEmptySubsequences: false).map(String.init)
            guard let option = word == "-h" ? .help : Option(rawValue: parts[0]) else {
                throw MortiseError(
                    .badInput, "There is no option \(parts[0].quoted).",
                    remedy: .advice("Add `--help` to see the options. A name that starts with a dash goes after `--`."))
            }
            let value = parts.count == 2 ? parts[1] : option.value == nil ? nil : words.popFirst()
            guard (value == nil) == (option.value == nil) else {
                throw MortiseError(.badInput, "\(option.rawValue) takes \(option.value ?? "no value").")
            }
            options.append((option, value ?? ""))
        }
    }

    private mutating func splitOffChild(of command: Command) throws {
        let leading = max(0, operands.count - trailingCount)
        let wanted = command.operands.count
        // A name that starts with a dash stands between two: `doc open -- -name -- CMD`.
        let isBetween = leading < wanted && operands.dropFirst(wanted).first == "--"
        childWords = Array(operands.dropFirst(isBetween ? wanted + 1 : leading))
        operands = Array(operands.prefix(isBetween ? wanted : leading))
        guard childWords.isEmpty else { return }
        throw MortiseError(
            .badInput, "The program to run goes after `--`. Usage: mortise \(command.synopsis)",
            remedy: .advice("Run `mortise help \(command.name)`."))
    }

    private func check(against command: Command) throws {
        func refuse(_ message: String, _ advice: String = "") -> MortiseError {
            MortiseError(.badInput, message, remedy: .advice("\(advice)Run `mortise help \(command.name)`."))
        }
        for (option, _) in options {
            guard command.options.contains(option) || option == .json && !command.streams else {
                throw refuse(
                    "`\(command.name)` does not take \(option.rawValue).", option == .json ? "Its output is data. " : ""
                )
            }
            guard option == .option || option == .env || option.value == nil || values(of: option).count == 1 else {
                throw refuse("\(option.rawValue) is given twice.")
            }
        }
        // A surplus operand may be a secret that belonged on standard input, so it is not repeated.
        guard operands.count <= command.operands.count else {
            let way = command.options.contains(.with) ? "A way is named with --with. " : ""
            throw refuse(
                "Too many arguments. Usage: mortise \(command.synopsis)", "\(way)\(command.surplusAdvice) ")
        }
        if let missing = command.operands.dropFirst(operands.count).first, !missing.hasPrefix("[") {
            throw refuse("\(missing) is missing. Usage: mortise \(command.synopsis)")
        }
    }

    /// An operand that the table requires.
    subscript(position: Int) -> String { operands[position] }

    subscript(optional position: Int) -> String? { operands.dropFirst(position).first }

    subscript(option: Option) -> String? { values(of: option).first }

    /// The value of an option that counts from 1, checked before the person is asked to unlock.
    func count(_ option: Option) throws -> String? {
        guard let text = self[option] else { return nil }
        guard let number = Int(text), number > 0 else {
            throw MortiseError(
                .badInput, "\(option.rawValue) takes a number of 1 or more, and \(text.quoted) is not one.",
                remedy: .advice("Use digits alone, such as 2."))
        }
        return text
    }

    func has(_ option: Option) -> Bool { self[option] != nil }

    func values(of option: Option) -> [String] { options.filter { $0.option == option }.map(\.value) }
}
