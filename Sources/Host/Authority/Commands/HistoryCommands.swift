import MortiseCore
import MortiseTerminal

extension Option {
    fileprivate static let previous = Option("--previous", "N", "Which version; 1 is the one before the last change")
    fileprivate static let all = Option("--all", nil, "In place of NAME: those of every name")
}

extension Command {
    static let recordHistory = Command(
        synopsis: "record history ACCOUNT NAME", summary: "List a record's former versions, newest first",
        options: [.json], firstOperandOr: .group
    ) { try showHistory($0, isDocument: false) }

    static let docHistory = Command(
        synopsis: "doc history ACCOUNT NAME", summary: "List a document's former versions, newest first",
        options: [.json], firstOperandOr: .group
    ) { try showHistory($0, isDocument: true) }

    static let recordUndo = Command(
        synopsis: "record undo ACCOUNT NAME", summary: "Bring back a former version of a record", options: [.previous],
        firstOperandOr: .group,
        details: undoDetails
    ) { line in
        let store = try line.folder.open()
        let name = try line.name(1, as: "name")
        let number = try line.versionNumber
        try store.write(to: line.account, mayBeNew: false) { accountData, changes in
            changes.isUndo = true
            try changes.add(store.history(of: accountData.account).change(number, of: name, isDocument: false))
        }
        note("Brought back version \(number) of \(name.text.quoted).")
    }

    static let docUndo = Command(
        synopsis: "doc undo ACCOUNT NAME", summary: "Bring back a former version of a document", options: [.previous],
        firstOperandOr: .group,
        details: undoDetails
    ) { line in
        let store = try line.folder.open()
        let name = try line.name(1, as: "name")
        let number = try line.versionNumber
        let (accountData, change) = try store.readingHistory(of: line.account) {
            ($0.accountData, try $0.change(number, of: name, isDocument: true))
        }
        guard case .document(_, let size, let upload) = change else { throw ByteReader.malformed }
        try store.writeDocument(name, to: line.account, isUndo: true) { offset in
            offset == size ? Secret(copying: []) : try accountData.part(of: upload, at: offset, size: size)
        }
        note("Brought back version \(number) of \(name.text.quoted).")
    }

    static let recordPurge = Command(
        synopsis: "record purge ACCOUNT [NAME]", summary: "Destroy a record's former versions, for good",
        options: [.all], firstOperandOr: .group, details: purgeDetails
    ) { try purge($0, isDocument: false) }

    static let docPurge = Command(
        synopsis: "doc purge ACCOUNT [NAME]", summary: "Destroy a document's former versions, for good",
        options: [.all], firstOperandOr: .group, details: purgeDetails
    ) { try purge($0, isDocument: true) }

    private static let undoDetails = "It works after a removal too. It is a change like any other, so it can be undone."
    private static let purgeDetails =
        "The live value stays. Backups, and devices' own former versions, are not touched."

    private static func showHistory(_ line: Invocation, isDocument: Bool) throws {
        let store = try line.folder.open()
        let name = try line.name(1, as: "name")
        let entries = try store.readingHistory(of: line.account) { history in
            let versions = try history.versions(of: name, isDocument: isDocument)
            guard try !versions.isEmpty || history.accountData.has(name, isDocument: isDocument) else {
                throw MortiseError(noItem: name, isDocument: isDocument)
            }
            return zip(1..., versions).map {
                HistoryEntry(number: $0, version: $1, change: try? history.change(in: $1))
            }
        }
        guard !line.has(.json) else { return try show(JSON(["versions": .array(entries.map(\.json))]).text + "\n") }
        guard !entries.isEmpty else { return note("\(name.text.quoted) has no former versions.") }
        try show(Table.text([["VERSION", "TIME", "CHANGE", isDocument ? "SIZE" : "FIELDS"]] + entries.map(\.row)))
    }

    private static func purge(_ line: Invocation, isDocument: Bool) throws {
        guard line.has(.all) == (line[optional: 1] == nil) else {
            throw MortiseError(.badInput, "Give either NAME or --all.", advice: "Add --help to see the usage.")
        }
        let store = try line.folder.open()
        let name = line.has(.all) ? nil : try line.name(1, as: "name")
        let count = try store.changing(line.account) { account in
            let history = try store.history(of: account)
            let (count, bytes) = try history.purge(name, isDocument: isDocument)
            if count == 0, let name, try !history.accountData.has(name, isDocument: isDocument) {
                throw MortiseError(noItem: name, isDocument: isDocument)
            }
            try store.release(bytes: bytes, of: account)
            try store.auditCommand(.purge, account: account.name, count.counting("former version"))
            return count
        }
        // SQLite has overwritten what it freed, but its log still has the pages as they were.
        try store.sql.scrub()
        note("Destroyed \(count.counting("former version")).")
    }
}

/// A line of `record history` or `doc history`. It shows no value.
private struct HistoryEntry {
    let number: Int
    let version: History.Version
    /// Nil if the version is damaged.
    let change: Change?

    private var word: String { version.wasRemoved ? "removed" : "replaced" }

    private var fields: [String] {
        guard case .record(_, let fields) = change else { return [] }
        return fields.keys.sorted().map(\.text)
    }

    var row: [String] {
        let contents = version.isDocument ? "\(version.size)" : fields.joined(separator: ", ")
        return ["\(number)", version.time.timestamp, word, change == nil ? "(damaged)" : contents]
    }

    var json: JSON {
        var members: [(String, JSON)] = [
            ("version", .number(number)), ("time", .string(version.time.timestamp)), ("change", .string(word)),
            ("fields", .array(fields.map(JSON.string))),
        ]
        if version.isDocument { members.append(("size", .number(Int(version.size)))) }
        if change == nil { members.append(("damaged", .bool(true))) }
        return .object(members)
    }
}

extension Invocation {
    fileprivate var versionNumber: Int {
        get throws {
            guard let number = Int(self[.previous] ?? "1"), number >= 1 else {
                throw MortiseError(
                    .badInput, "--previous takes a whole number from 1.", advice: "`history` lists the versions.")
            }
            return number
        }
    }
}

extension Store {
    fileprivate func readingHistory<Result>(of name: Name, _ body: (History) throws -> Result) throws -> Result {
        try sql.reading { try body(history(of: requireAccount(name))) }
    }
}

extension History {
    fileprivate func change(_ number: Int, of name: Name, isDocument: Bool) throws -> Change {
        let versions = try versions(of: name, isDocument: isDocument)
        guard number <= versions.count else {
            let family = isDocument ? "doc" : "record"
            throw MortiseError(
                .notFound, "\(name.text.quoted) has \(versions.count.counting("former version")).",
                advice: "`\(family) history` lists them, and `\(family) ls --deleted` shows what is removed.")
        }
        return try change(in: versions[number - 1])
    }
}
