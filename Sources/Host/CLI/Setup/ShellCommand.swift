import MortiseWire

/// This program's path, since root's PATH may lead to another copy or to none.
let ownProgram = programFolder() + "/mortise"

/// A command that `setup` shows, and then runs.
struct ShellCommand: Equatable {
    let words: [String]
    var needsRoot = false

    static func user(_ words: String...) -> Self { Self(words: words) }

    static func root(_ words: String...) -> Self { Self(words: words, needsRoot: true) }

    /// As a person would type it.
    var text: String { (needsRoot ? "sudo " : "") + Self.quoting(words.map { $0 == ownProgram ? "mortise" : $0 }) }

    /// The words as one line for a shell.
    static func quoting(_ words: [String]) -> String {
        func isPlain(_ word: String) -> Bool {
            !word.isEmpty && word.allSatisfy { $0.isASCII && ($0.isLetter || $0.isNumber || "-_./=@".contains($0)) }
        }
        return words.map { isPlain($0) ? $0 : $0.shellQuoted }.joined(separator: " ")
    }
}
