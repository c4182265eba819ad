/// A command-line option.
package struct Option: Equatable, Sendable {
    package static let json = Option("--json", nil, "Print one JSON document, on failure too")
    static let help = Option("--help", nil, "Show help")
    static let version = Option("--version", nil, "Show the version")

    package let name: String
    /// What help calls the option's value. Nil for a flag.
    package let value: String?
    let summary: String
    let isRepeatable: Bool

    package init(_ name: String, _ value: String?, _ summary: String, isRepeatable: Bool = false) {
        self.name = name
        self.value = value
        self.summary = summary
        self.isRepeatable = isRepeatable
    }

    /// The option's two columns in a help page.
    package var helpRow: [String] { [name + (value.map { " " + $0 } ?? ""), summary] }
}
