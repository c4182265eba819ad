import MortiseBase

/// The arguments after the program's name. `CommandLine.arguments` would silently mend those that are not UTF-8.
package func commandLineWords() throws -> [String] {
    try (1..<max(1, Int(CommandLine.argc))).map { index in
        guard let word = CommandLine.unsafeArgv[index].flatMap({ String(validatingCString: $0) }) else {
            throw MortiseError(
                .badInput, "Argument \(index) is not UTF-8 text.", remedy: .advice("Names and paths must be UTF-8."))
        }
        return word
    }
}
