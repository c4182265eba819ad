import MortiseSystem
import MortiseWire

extension Command {
    static let history = Command(
        name: "history", operands: ["NAME"], summary: "List a record's former versions, newest first",
        details: """
            It shows no value: `mortise get NAME --previous N` prints one. Each time, in UTC, is when that version was
            replaced or removed. The policy's keepVersions and keepDeleted say how much is kept.
            """,
        examples: ["mortise history mail"]
    ) { try showHistory(of: .record, for: $0) }

    static let docHistory = Command(
        name: "doc history", operands: ["NAME"], summary: "List a document's former versions, newest first",
        details: "Each time, in UTC, is when that version was replaced or removed. Up to three are kept.",
        examples: ["mortise doc history passport.pdf"]
    ) { try showHistory(of: .document, for: $0) }

    static let undo = Command(
        name: "undo", operands: ["NAME"], options: [.previous, .force],
        summary: "Bring back a record's former version, after a removal too",
        details: """
            Without --previous it is version 1, the one before the last change. An undo is a change like any other, so a
            second undo takes it back.
            """,
        examples: ["mortise undo mail", "mortise undo mail --previous 3"]
    ) { try bringBack(.record, for: $0) }

    static let docUndo = Command(
        name: "doc undo", operands: ["NAME"], options: [.previous],
        summary: "Bring back a document's former version, after a removal too",
        details: "Without --previous it is version 1. A second undo takes it back.",
        examples: ["mortise doc undo passport.pdf"]
    ) { try bringBack(.document, for: $0) }

    static let purge = Command(
        name: "purge", operands: ["[NAME]"], options: [.all] + Option.proof,
        summary: "Destroy a record's former versions for good",
        details: """
            It needs a proof. The present value stays. With --all it destroys the former versions of every record and
            document. Backups that were made before still hold them.
            """,
        examples: ["mortise purge mail", "mortise purge --all"]
    ) { line in
        guard line.has(.all) == (line[optional: 0] == nil) else {
            throw MortiseError(
                .badInput, "`purge` takes either a NAME or --all.", remedy: .advice("Run `mortise help purge`."))
        }
        try destroyVersions(of: .record, for: line)
    }

    static let docPurge = Command(
        name: "doc purge", operands: ["NAME"], options: Option.proof,
        summary: "Destroy a document's former versions for good",
        details: "It needs a proof. The present version stays. Backups that were made before still hold the others.",
        examples: ["mortise doc purge passport.pdf"]
    ) { try destroyVersions(of: .document, for: $0) }

    private enum Sort {
        case record, document

        func request(_ operation: Request.Operation, for line: Invocation) throws -> Request {
            var request = Request(operation, [.name: line[optional: 0], .previous: try line.count(.previous)])
            request.set(.document, if: self == .document)
            request.set(.all, if: line.has(.all))
            return request
        }
    }

    private static func showHistory(of sort: Sort, for line: Invocation) throws {
        let versions = try [VersionReport](encoded: Client(line).collect(sort.request(.history, for: line)))
        let rows = zip(1..., versions).map { number, version in
            let contents = sort == .record ? version.fields.joined(separator: ", ") : version.size.asSize
            return [String(number), version.time.timestamp, version.change, contents]
        }
        let items = zip(1..., versions).map { number, version in
            let members: [(String, JSON)] = [
                ("version", .number(number)), ("time", .string(version.time.timestamp)),
                ("change", .string(version.change)), ("fields", .array(version.fields.map(JSON.string))),
            ]
            return JSON.object(members + (sort == .document ? [("size", .number(version.size))] : []))
        }
        try line.console.show(Table.text(rows, indent: 0), json: ["versions": .array(items)])
        if versions.isEmpty { line.console.confirm("It has no former version.") }
    }

    private static func bringBack(_ sort: Sort, for line: Invocation) throws {
        try Client(line).callUnlocked(sort.request(.undo, for: line))
        line.console.confirm("Brought back version \(line[.previous] ?? "1").")
    }

    private static func destroyVersions(of sort: Sort, for line: Invocation) throws {
        let count = try Count(encoded: Client(line).call(sort.request(.purge, for: line))).value
        line.console.note("Destroyed \(count.counting("former version")).")
        line.console.add(["purged": .number(count)])
    }
}
