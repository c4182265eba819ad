import CMortiseLinux
import MortiseBase

/// The arguments after the program's name.
///
/// `CommandLine` would silently repair arguments that are not UTF-8. It also locates them by the environment's address,
/// and so finds none once a preloaded library, such as libfaketime, has set a variable.
package func commandLineWords() throws -> [String] {
    var words: [String] = []
    while let argument = mortise_argument(Int32(words.count + 1)) {
        guard let word = String(validatingCString: argument) else {
            throw MortiseError(
                .badInput, "Argument \(words.count + 1) is not UTF-8 text.", advice: "Names and paths must be UTF-8.")
        }
        words.append(word)
    }
    return words
}

extension String {
    /// As one word for a shell.
    package var shellQuoted: String {
        let isPlain = allSatisfy { $0.isASCII && ($0.isLetter || $0.isNumber || "-_./=@".contains($0)) }
        guard !isPlain || isEmpty else { return self }
        return "'" + split(separator: "'", omittingEmptySubsequences: false).joined(separator: "'\"'\"'") + "'"
    }
}
