import MortiseSystem

/// A file of answers for a script, one line for each prompt. It is read only as far as the prompts need.
package final class SecretFile {
    private let path: String
    private var file: Descriptor?
    private var contents = ByteWriter()
    private var isComplete = false
    private var linesUsed = 0

    package init(path: String) { self.path = path }

    /// The next line without its ending, or nil if there is none. Nothing else is trimmed.
    package func nextLine(watching agent: Descriptor?) throws -> Secret? {
        let file = try self.file ?? openInput(path)
        self.file = file
        while true {
            if let line = line(number: linesUsed) {
                linesUsed += 1
                return line
            }
            guard !isComplete else { return nil }
            guard contents.count <= Limits.secretFileBytes else {
                throw MortiseError(
                    .badInput,
                    "A line of \(file.name) is longer than a secret can be, which is \(Limits.typedSecretBytes) bytes.",
                    advice: "Check that it is the right file.")
            }
            let part = try readInput(file, upTo: 4096, watching: agent)
            contents.append(part)
            isComplete = part.count == 0
        }
    }

    /// Nil until the whole line has arrived.
    private func line(number: Int) -> Secret? {
        // A UTF-16 file is read to its end first, since a part may end inside a character. No UTF-8 starts so.
        guard isComplete || contents.written.withExposedBytes({ $0.first ?? 0 < 0xfe }) else { return nil }
        let text = contents.written.savedText
        return text.withExposedBytes { text in
            let lines = text.split(separator: UInt8(ascii: "\n"), omittingEmptySubsequences: false)
            guard number < lines.count else { return nil }
            let line = lines[number]
            guard number < lines.count - 1 else { return isComplete && !line.isEmpty ? Secret(copying: line) : nil }
            return Secret(copying: line.last == UInt8(ascii: "\r") ? line.dropLast() : line)
        }
    }
}
