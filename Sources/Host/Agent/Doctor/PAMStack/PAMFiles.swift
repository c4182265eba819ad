import Glibc
import MortiseCore

/// A machine's PAM files, read as libpam reads them.
struct PAMFiles {
    private let folders: [String]
    private var linesByPath: [String: [PAMLine]] = [:]
    /// The path of each service's file, by the service's name.
    private(set) var services: [String: String] = [:]

    /// A file in one of `folders` hides those of its name in the later ones.
    init(folders: [String]) {
        self.folders = folders
        for path in folders.flatMap({ paths(matching: "\($0)/*") }) where !Self.isLeftover(path.fileName) {
            if services[path.fileName] == nil, load(path) { services[path.fileName] = path }
        }
    }

    var everyLine: [PAMLine] { linesByPath.sorted { $0.key < $1.key }.flatMap(\.value) }

    func lines(at path: String) -> [PAMLine] { linesByPath[path] ?? [] }

    /// The file that a line includes. Nil if it does not exist.
    func path(includedBy line: PAMLine) -> String? { candidates(for: line).first { linesByPath[$0] != nil } }

    private func candidates(for line: PAMLine) -> [String] {
        guard line.isInclusion else { return [] }
        return line.target.hasPrefix("/") ? [line.target] : folders.map { "\($0)/\(line.target)" }
    }

    /// Reads a file and all that it includes. False if the file cannot be read.
    private mutating func load(_ path: String) -> Bool {
        if linesByPath[path] != nil { return true }
        // Opening a pipe would wait for ever.
        guard let status = try? Files.status(of: path), status.st_mode & S_IFMT == S_IFREG,
            let contents = try? Files.read(path, upTo: Limits.pamStack.fileBytes)
        else { return false }
        let lines = Self.parse(contents.withExposedBytes { Array($0) }, file: path)
        linesByPath[path] = lines
        for line in lines { _ = candidates(for: line).first { load($0) } }
        return true
    }

    /// Whether the file is a backup left by an editor or a package manager. No program asks for such a service.
    private static func isLeftover(_ name: String) -> Bool {
        let endings = ["~", ".bak", ".old", ".orig", ".pam-old", ".pam-new", ".dpkg-old", ".dpkg-new", ".dpkg-dist"]
        return endings.contains { name.hasSuffix($0) }
    }

    private static func parse(_ bytes: [UInt8], file: String) -> [PAMLine] {
        var lines: [PAMLine] = []
        var pending: (text: String, number: Int, flaw: PAMLine.SyntaxFault?)?
        for (index, row) in bytes.split(separator: UInt8(ascii: "\n"), omittingEmptySubsequences: false).enumerated() {
            var content = row.prefix { $0 != UInt8(ascii: "#") }
            let hasComment = content.count < row.count
            let hasReturn = content.last == UInt8(ascii: "\r")
            while let last = content.last, " \t\r".utf8.contains(last) { content.removeLast() }
            if content.isEmpty {
                pending?.flaw = .gap
                continue
            }
            let goesOn = !hasComment && content.last == UInt8(ascii: "\\")
            var line = pending ?? (text: "", number: index + 1, flaw: nil)
            line.text += String(decoding: goesOn ? content.dropLast() : content, as: UTF8.self) + " "
            if hasReturn { line.flaw = .carriageReturn }
            pending = goesOn ? line : nil
            guard !goesOn else { continue }
            lines.append(PAMLine(words(in: line.text), file: file, number: line.number, flaw: line.flaw))
        }
        return lines
    }

    /// Splits a line into words. Text in square brackets is one word, even with spaces in it.
    private static func words(in text: String) -> [String] {
        var words: [String] = []
        var rest = text.drop(while: \.isWhitespace)
        while let first = rest.first {
            let isBracketed = first == "["
            let word = isBracketed ? rest.dropFirst().prefix { $0 != "]" } : rest.prefix { !$0.isWhitespace }
            words.append(String(word))
            rest = rest[word.endIndex...].dropFirst().drop(while: \.isWhitespace)
        }
        return words
    }
}

/// The paths that match a shell pattern, in order.
func paths(matching pattern: String) -> [String] {
    var found = glob_t()
    defer { globfree(&found) }
    guard glob(pattern, 0, nil, &found) == 0 else { return [] }
    return (0..<Int(found.gl_pathc)).compactMap { found.gl_pathv[$0].map { String(cString: $0) } }
}
