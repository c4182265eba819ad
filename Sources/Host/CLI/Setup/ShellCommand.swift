import MortiseWire

/// This program's path, since root's PATH may lead to another copy or to none.
let ownProgram = programFolder() + "/mortise"

/// A command that `setup` shows, and then runs.
struct ShellCommand: Equatable {
    let words: [String]
    var needsRoot = false

    static func user(_ words: String...) -> Self { Self(words: words) }

    static func root(_ words: String...) -> Self { Self(words: words, needsRoot: true) }

    /// As a person would type it. A `mortise` that is not installed is shown by its path.
    var text: String {
        (needsRoot ? "sudo " : "")
            + Self.quoting(words.map { $0 == ownProgram && $0.hasPrefix("/usr/") ? "mortise" : $0 })
    }

    /// The words as one line for a shell.
    static func quoting(_ words: [String]) -> String { words.map(\.shellQuoted).joined(separator: " ") }
}
