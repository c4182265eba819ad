import MortiseCore
import MortiseWire

/// Serves one request about records.
struct RecordHandler: Handler {
    /// The fields that are shown without --reveal, and that `find` searches.
    static let publicFields = ["username", "url"]

    let context: RequestContext
    let unlocked: UnlockedVault

    func get() throws { try output.write(requestedValue()) }

    func code() throws {
        let field = try request.required(.field)
        try output.write(OneTimeCode(requestedValue(), from: field).code(at: Machine.wallTime))
    }

    func list() throws {
        let prefix = try request.text(.name) ?? ""
        let (names, damage) =
            try request.has(.deleted)
            ? (unlocked.deletedNames(startingWith: prefix), nil) : unlocked.listing(startingWith: prefix)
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
        let damage = try unlocked.forEachRecord(outcome: "could not be searched") { record in
            try connection.checkWanted()
            let values = record.fields.filter { Self.publicFields.contains($0.name) }.map(\.value)
            guard ([Secret(copying: record.name.utf8)] + values).contains(where: search.isFound) else { return }
            try output.write(record.name + "\n")
        }
        if let damage { throw damage }
    }

    func put() throws {
        let field = try request.required(.field)
        let record = try recordToChange()
        let value = try Upload(from: connection).secret(upTo: Limits.fieldBytes)
        try request.checkInput(isEmpty: value.count == 0)
        if let others = try request.bytes(.otherFields).map({ try ByteReader.decode($0) { try $0.pairs() } }) {
            try record.update(others.mapValues { Secret(copying: $0.utf8) }.merging([field: value]) { $1 })
        } else {
            try record.set(field, to: value, ifAbsent: request.has(.ifAbsent))
        }
        changes.add("wrote the field \(name: field) of the record \(name: try request.required(.name))")
    }

    func generate() throws {
        let record = try recordToChange()
        let recipe = try PasswordRecipe(length: request.text(.passwordLength), alphabet: request.text(.alphabet))
        let field = try request.required(.field)
        if request.has(.ifAbsent) {
            try record.set(field, to: recipe.generate(), ifAbsent: true)
        } else if let kept = try record.supersede(field, with: recipe.generate()) {
            // The site will ask for the old password before it accepts the new one.
            connection.notify("The old value is kept as the field \(kept.quoted).")
        }
        changes.add("generated the field \(name: field) of the record \(name: try request.required(.name))")
    }

    func remove() throws {
        try recordToChange().remove()
        changes.add("removed the record \(name: try request.required(.name))")
    }

    func removeField() throws {
        let field = try request.required(.field)
        try recordToChange().remove(field: field)
        changes.add("removed the field \(name: field) of the record \(name: try request.required(.name))")
    }

    private var record: Record { get throws { try unlocked.record(request.required(.name)) } }

    /// Throws for one of Mortise's own records, unless the request has `force`.
    private func recordToChange() throws -> Record {
        let record = try record
        try request.checkMayChange(request.required(.name))
        return record
    }

    /// The field that the request names, from a former version if it names one.
    private func requestedValue() throws -> Secret {
        let record = try record
        let name = try request.required(.field)
        return try request.number(.previous).map { try record.field(name, previous: $0) } ?? record.field(name)
    }
}

extension Request {
    /// Empty input is what a failed program leaves in a pipe, so it is stored only on request.
    func checkInput(isEmpty: Bool) throws {
        guard isEmpty, !has(.allowEmpty) else { return }
        throw MortiseError(
            .badInput, "The input was empty, so nothing was stored.",
            advice: "Check the command that feeds it. To store an empty value, add `--allow-empty`.")
    }
}
