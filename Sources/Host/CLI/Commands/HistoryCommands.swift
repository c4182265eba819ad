import MortiseSystem
import MortiseWire

extension Command {
    static let recordVersions = [history, undo, purge]
    static let documentVersions = [docHistory, docUndo, docPurge]

    static let history = Command(
        synopsis: "history NAME", summary: "List a record's former versions, newest first",
        details: """
            It shows no value: `mortise get NAME --previous N` prints one. Each time, in UTC, is when that version was
            replaced or removed. The policy's keepVersions and keepDeleted say how much is kept.
            """,
        examples: ["mortise history mail"]
    ) { try showHistory(of: .record, for: $0) }

    static let docHistory = Command(
        synopsis: "doc history NAME", summary: "List a document's former versions, newest first",
        details: "Each time, in UTC, is when that version was replaced or removed. Up to three are kept.",
        examples: ["mortise doc history passport.pdf"]
    ) { try showHistory(of: .document, for: $0) }

    static let undo = Command(
        synopsis: "undo NAME", summary: "Bring back a record's former version, after a removal too",
        options: [.previous, .force],
        details: """
            Without --previous it is version 1, the one before the last change. An undo is a change like any other, so a
            second undo takes it back.
            """,
        examples: ["mortise undo mail", "mortise undo mail --previous 3"]
    ) { try bringBack(.record, for: $0) }

    static let docUndo = Command(
        synopsis: "doc undo NAME", summary: "Bring back a document's former version, after a removal too",
        options: [.previous],
        details: "Without --previous it is version 1. A second undo takes it back.",
        examples: ["mortise doc undo passport.pdf"]
    ) { try bringBack(.document, for: $0) }

    static let purge = Command(
        synopsis: "purge [NAME]", summary: "Destroy a record's former versions for good",
        options: [.all] + Option.proof,
        details: """
            It needs a proof. The present value stays. With --all it destroys the former versions of every record and
            document. Backups that were made before still hold them.
            """,
        examples: ["mortise purge mail", "mortise purge --all"]
    ) { line in
        guard line.has(.all) == (line[optional: 0] == nil) else {
            throw Help.misuse(of: "purge", "`purge` takes either a NAME or --all.")
        }
        try destroyVersions(of: .record, for: line)
    }

    static let docPurge = Command(
        synopsis: "doc purge NAME", summary: "Destroy a document's former versions for good", options: Option.proof,
        details: "It needs a proof. The present version stays. Backups that were made before still hold the others.",
        examples: ["mortise doc purge passport.pdf"]
    ) { try destroyVersions(of: .document, for: $0) }

    private enum ItemKind {
        case record, document

        func request(_ operation: Request.Operation, for line: Invocation) throws -> Request {
            var request = Request(operation, [.name: line[optional: 0], .previous: try line.count(.previous)])
            request.set(.document, if: self == .document)
            request.set(.all, if: line.has(.all))
            return request
        }
    }

    private static func showHistory(of kind: ItemKind, for line: Invocation) throws {
        let versions = try [VersionReport](encoded: Client(line).collect(kind.request(.history, for: line)))
        let rows = zip(1..., versions).map { number, version in
            let contents = kind == .record ? version.fields.joined(separator: ", ") : version.size.asSize
            return [String(number), version.time.timestamp, version.change, contents]
        }
        let items = zip(1..., versions).map { number, version in
            let members: [(String, JSON)] = [
                ("version", .number(number)), ("time", .string(version.time.timestamp)),
                ("change", .string(version.change)), ("fields", .array(version.fields.map(JSON.string))),
            ]
            return JSON.object(members + (kind == .document ? [("size", .number(version.size))] : []))
        }
        try console.show(Table.text(rows), json: ["versions": .array(items)])
        if versions.isEmpty { console.confirm("It has no former version.") }
    }

    private static func bringBack(_ kind: ItemKind, for line: Invocation) throws {
        try Client(line).callUnlocked(kind.request(.undo, for: line))
        console.confirm("Brought back version \(line[.previous] ?? "1").")
    }

    private static func destroyVersions(of kind: ItemKind, for line: Invocation) throws {
        let count = try Count(encoded: Client(line).call(kind.request(.purge, for: line))).value
        console.note("Destroyed \(count.counting("former version")).")
        console.add(["purged": .number(count)])
    }
}
