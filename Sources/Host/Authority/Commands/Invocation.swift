import MortiseCore
import MortiseWire

/// A command line, checked against the table of commands.
struct Invocation {
    private var operands: [String] = []
    private var values: [Option: String] = [:]

    static func run(_ words: [String]) throws {
        var line = try Invocation(words)
        if line.has(.version) { return try show("mortise-authority \(mortiseVersion)\n") }
        let wantsHelp = line.has(.help) || line.operands.isEmpty || line.operands.first == "help"
        let named = Array(line.operands.dropFirst(line.operands.first == "help" ? 1 : 0))
        guard let command = Command.all.first(where: { named.starts(with: $0.words) }) else {
            let family = Command.all.filter { named.isEmpty || $0.words.first == named.first }
            if wantsHelp, !family.isEmpty { return try show(Help.overview(of: family)) }
            let choices = family.compactMap(\.words.last).joined(separator: ", ")
            throw MortiseError(
                .badInput,
                family.isEmpty ? "There is no command \(named[0].quoted)." : "`\(named[0])` goes on with: \(choices).",
                advice: "`mortise-authority --help` lists the commands.")
        }
        if wantsHelp { return try show(Help.page(of: command)) }
        line.operands.removeFirst(command.words.count)
        try line.check(against: command)
        try command.run(line)
    }

    private init(_ words: [String]) throws {
        let known = Option.common + [.help, .version] + Command.all.flatMap(\.options)
        var rest = words.prefix { $0 != "--" }
        while let word = rest.popFirst() {
            guard word.hasPrefix("-"), word != "-" else {
                operands.append(word)
                continue
            }
            let name = word == "-h" ? Option.help.name : String(word.prefix { $0 != "=" })
            func refusal(_ message: String) -> MortiseError {
                MortiseError(
                    .badInput, message, advice: "Add --help to see the options. Other words can go after `--`.")
            }
            guard let option = known.first(where: { $0.name == name }) else {
                throw refusal("There is no option \(name.quoted).")
            }
            let attached = word.firstIndex(of: "=").map { String(word[$0...].dropFirst()) }
            let value = attached ?? (option.value == nil ? nil : rest.popFirst())
            guard option.value == nil ? value == nil : value?.isEmpty == false else {
                throw refusal("\(name) takes \(option.value ?? "no value").")
            }
            guard values.updateValue(value ?? "", forKey: option) == nil else {
                throw refusal("\(name) is given twice.")
            }
        }
        operands += words.drop { $0 != "--" }.dropFirst()
    }

    private func check(against command: Command) throws {
        let required = command.operands.filter { !$0.hasPrefix("[") }
        // A surplus operand may be a secret that belonged on standard input, so it is not repeated.
        let faults = [
            values.keys.first { !(Option.common + command.options).contains($0) }.map {
                "It does not take \($0.name)."
            },
            operands.count > command.operands.count ? "Too many arguments. A secret is never one." : nil,
            required.dropFirst(operands.count).first.map { "\($0) is missing." },
            has(.data) ? nil : "--data is missing.",
        ]
        guard let fault = faults.compactMap({ $0 }).first else { return }
        throw MortiseError(
            .badInput, "\(fault) Usage: mortise-authority --data DIR \(command.synopsis)",
            advice: "Run `mortise-authority help \(command.words.joined(separator: " "))`.")
    }

    /// Nil where an optional operand was left out.
    subscript(position: Int) -> String? { operands.dropFirst(position).first }

    subscript(option: Option) -> String? { values[option] }

    func has(_ option: Option) -> Bool { values[option] != nil }

    func name(_ position: Int, as role: String) throws -> Name { try Name(self[position] ?? "", as: role) }

    /// The account that the first operand names.
    var account: Name { get throws { try name(0, as: "account's name") } }

    /// The account that `--account` names.
    var chosenAccount: Name? { get throws { try self[.account].map { try Name($0, as: "account's name") } } }

    var folder: DataFolder { get throws { try DataFolder(self[.data] ?? "", database: self[.database]) } }
}
