import Glibc
import MortiseSystem
import MortiseWire

extension Command {
    static let documents = [docPut, docGet, docOpen, docList, docMove, docRemove]

    static let docPut = Command(
        synopsis: "doc put NAME [FILE]", summary: "Store a document of any size, from FILE or standard input",
        options: [.allowEmpty],
        details: """
            It replaces a document of that name, but only once the whole of the new one is on the disk. Empty standard
            input, or an empty pipe, is refused, since that is what a failed command leaves.
            """,
        examples: ["mortise doc put passport.pdf ~/scan.pdf", "tar cz photos | mortise doc put photos.tar.gz"]
    ) { line in
        let file = try openInput(line[optional: 1] ?? "-")
        let status = try file.status()
        // An empty file that is given by name is a document like any other.
        let isNamedFile =
            file !== Descriptor.standardInput && (status.isRegularFile || line[1] == "/dev/null")
        var request = Request(.putDocument, [.name: line[0]])
        request.set(.allowEmpty, if: line.has(.allowEmpty) || isNamedFile)
        let result = try Client(line).borrow(request) { loan in
            if file.isTerminal { console.note("Type the document, and end it with Ctrl-D.") }
            try Transfer(loan, .toAgent).send(file)
        }
        console.confirm(try StoredDocument(encoded: result).hasReplaced ? "Replaced the earlier version." : "Stored.")
    }

    static let docGet = Command(
        synopsis: "doc get NAME", summary: "Print a document, or a part of it",
        options: [.offset, .length, .previous], streams: true,
        surplusAdvice: "It prints the document, so write a file with `mortise doc get NAME > FILE`.",
        details: """
            A pipe gets the exact bytes; a terminal, control characters as \\xNN. Every byte is authenticated before it is
            printed, but only the exit status says that the output is complete.
            """,
        examples: ["mortise doc get passport.pdf > scan.pdf", "mortise doc get disk.img --offset 4096 --length 512"]
    ) { line in
        let offset = try line.byteCount(.offset)
        let length = try line.byteCount(.length)
        let request = Request(
            .getDocument, [.name: line[0], .offset: offset, .length: length, .previous: try line.count(.previous)])
        try Client(line).borrow(request) {
            try Transfer($0, .toClient).receive(into: .standardOutput)
        }
    }

    static let docList = Command(
        synopsis: "doc ls [PREFIX]", summary: "List documents and their sizes", options: [.deleted, .ifUnlocked],
        details: "A pipe gets a line for each: the name, a tab, and the size in bytes.",
        examples: ["mortise doc ls", "mortise doc ls tax/ | cut -f1"]
    ) { line in
        func entry(_ text: String) -> (name: String, size: Int) {
            let parts = text.utf8.split(separator: 9).map { String(decoding: $0, as: UTF8.self) }
            return (parts.first ?? "", parts.last.flatMap { Int($0) } ?? 0)
        }
        let request = Request(.listDocuments, [.name: line[optional: 0], .deleted: line[.deleted]])
        try Client(line).showLines(of: request, as: "documents") {
            JSON(["name": .string(entry($0).name), "size": .number(entry($0).size)])
        } onTerminal: { lines in
            Table.text(lines.map(entry).map { [$0.name, $0.size.asSize] })
        }
    }

    static let docMove = Command(
        synopsis: "doc mv OLD NEW", summary: "Rename a document, with its history",
        surplusAdvice: "It renames one document at a time.", details: "It fails if NEW is taken.",
        examples: ["mortise doc mv scan.pdf passport.pdf"]
    ) { line in
        try Client(line).callUnlocked(Request(.rename, [.name: line[0], .newName: line[1], .document: ""]))
        console.confirm("Renamed.")
    }

    static let docRemove = Command(
        synopsis: "doc rm NAME", summary: "Remove a document",
        details:
            "It is kept as a former version, and takes its room until it expires or `mortise doc purge` destroys it.",
        examples: ["mortise doc rm passport.pdf"]
    ) { line in
        try Client(line).callUnlocked(Request(.removeDocument, [.name: line[0]]))
        console.confirm("Removed. `mortise doc undo NAME` brings it back.")
    }

    static let docOpen = Command(
        synopsis: "doc open NAME -- CMD…", summary: "Show a document in a viewer, and leave no copy",
        options: [.named], streams: true,
        details: """
            {} in CMD is a read-only file in memory; without one, the file goes last. It is emptied when the vault locks
            and when CMD ends, so CMD must stay in the foreground. The exit status is CMD's.
            """,
        examples: ["mortise doc open notes.txt -- less -f {}", "mortise doc open passport.pdf --named -- evince {}"]
    ) { line in
        let request = Request(.viewDocument, [.name: line[0], .named: line[.named]])
        var status: Int32?
        do {
            try Client(line).borrow(request) {
                status = try Viewer(loan: $0).run(line.childWords)
            }
        } catch _ where status != nil {
            // The viewer has run, so its exit status counts, however the request ended.
        }
        exit(status ?? EXIT_FAILURE)
    }
}

extension Invocation {
    /// The value of an option that counts bytes, checked before the person is asked to unlock.
    fileprivate func byteCount(_ option: Option) throws -> String? {
        guard let text = self[option] else { return nil }
        guard text.utf8.allSatisfy({ 0x30...0x39 ~= $0 }), Int(text) != nil else {
            throw MortiseError(
                .badInput, "\(option.name) takes a number of bytes, and \(text.quoted) is not one.",
                advice: "Use digits alone, such as 4096.")
        }
        return text
    }
}
