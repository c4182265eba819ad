import MortiseCore
import MortiseWire

/// Serves one request about records.
struct RecordHandler {
    /// The fields that are shown unasked, and searched.
    static let publicFields = ["username", "url"]

    let vault: UnlockedVault
    let request: Request
    let connection: Connection
    let output: Download
    let changes: ChangeLog

    func get() throws { try output.write(record.field(namedIn: request)) }

    func list() throws {
        let prefix = try request.text(.name) ?? ""
        let (names, damage) =
            try request.has(.deleted)
            ? (vault.deletedNames(startingWith: prefix), nil) : vault.listing(startingWith: prefix)
        for name in names { try output.write(name + "\n") }
        if let damage { throw damage }
    }

    /// Sends the record as JSON or, with `summary`, as text. A hidden value does not leave the agent.
    func show() throws {
        let record = try record
        let fields = try record.fieldNames().map { field in
            (field, request.has(.reveal) || Self.publicFields.contains(field) ? try record.field(field) : nil)
        }
        let view = RecordView(name: try request.required(.name), fields: fields)
        try output.write(request.has(.summary) ? view.text : view.json.line)
    }

    func find() throws {
        let search = TextSearch(for: try request.required(.name))
        let damage = try vault.forEachRecord(outcome: "could not be searched") { record in
            try connection.checkWanted()
            let values = record.fields.filter { Self.publicFields.contains($0.name) }.map(\.value)
            guard ([Secret(copying: record.name.utf8)] + values).contains(where: search.isFound) else { return }
            try output.write(record.name + "\n")
        }
        if let damage { throw damage }
    }

    func put() throws {
        let field = try request.required(.field)
        try changing { record in
            let value = try Upload(from: connection).secret(upTo: Limits.fieldBytes)
            try request.checkInput(isEmpty: value.count == 0)
            try record.set(field, to: value, ifAbsent: request.has(.ifAbsent))
        }
        changes.add("wrote the field \(name: field) of the record \(name: try request.required(.name))")
    }

    func remove() throws {
        try changing { try $0.remove() }
        changes.add("removed the record \(name: try request.required(.name))")
    }

    func removeField() throws {
        let field = try request.required(.field)
        try changing { try $0.remove(field: field) }
        changes.add("removed the field \(name: field) of the record \(name: try request.required(.name))")
    }

    /// Runs `change` on the record that the request names, unless that is one of Mortise's own.
    func changing(_ change: (Record) throws -> Void) throws {
        let record = try record
        try request.checkMayChange(request.required(.name))
        try change(record)
    }

    private var record: Record { get throws { try vault.record(request.required(.name)) } }
}

extension Record {
    /// The value that a request asks for, which may be a former version's.
    func field(namedIn request: Request) throws -> Secret {
        let name = try request.required(.field)
        return try request.number(.previous).map { try field(name, previous: $0) } ?? field(name)
    }
}

extension Request {
    /// Empty input is what a failed program leaves in a pipe, so it is stored only on request.
    func checkInput(isEmpty: Bool) throws {
        guard isEmpty, !has(.allowEmpty) else { return }
        throw MortiseError(
            .badInput, "The input was empty, so nothing was stored.",
            remedy: .advice("Check the command that feeds it. To store an empty value, add `--allow-empty`."))
    }
}
