/// An entry in a program's table of commands, which drives both parsing and help.
package struct Command: Sendable {
    /// Ends the synopsis of a command that runs another program.
    package static let childOperand = "-- CMD…"

    /// The command's words, then its operands: "doc put NAME [FILE]". An operand in square brackets is optional.
    package let synopsis: String
    package let summary: String
    package let options: [Option]
    /// An option whose value, if it is given, takes the place of the first operand.
    let operandOption: Option?
    /// Whether the command's standard output is data, which rules out `--json`.
    package let streams: Bool
    /// What to tell someone who gives too many operands, where the program's usual advice does not suit.
    package let surplusAdvice: String?
    package let details: String
    package let examples: [String]
    package let run: @Sendable (Invocation) throws -> Void

    package init(
        synopsis: String, summary: String, options: [Option] = [], firstOperandOr operandOption: Option? = nil,
        streams: Bool = false, surplusAdvice: String? = nil,
        details: String = "", examples: [String] = [], run: @escaping @Sendable (Invocation) throws -> Void
    ) {
        self.synopsis = synopsis
        self.summary = summary
        self.options = options + [operandOption].compactMap(\.self)
        self.operandOption = operandOption
        self.streams = streams
        self.surplusAdvice = surplusAdvice
        self.details = details
        self.examples = examples
        self.run = run
    }

    /// The words that select the command: ["doc", "put"].
    package var words: [String] { parts.prefix { $0 == $0.lowercased() && !$0.contains("|") } }

    package var name: String { words.joined(separator: " ") }

    package var operands: [String] { Array(parts.dropFirst(words.count)) }

    package var startsChild: Bool { synopsis.hasSuffix(Self.childOperand) }

    private var parts: [String] { synopsis.split(separator: " ").prefix { $0 != "--" }.map(String.init) }
}
