import MortiseCore
import MortiseImport
import MortiseTerminal

extension Option {
    fileprivate static let allowEmpty = Option("--allow-empty", nil, "Store the input even if it is empty")
    fileprivate static let encoding = Option(
        "--encoding", "NAME", "The file's encoding, as iconv names it, if it is not UTF-8 and has no byte order mark")
    fileprivate static let deleted = Option("--deleted", nil, "List what is removed and can be brought back")
}

extension Command {
    static let recordPut = Command(
        synopsis: "record put ACCOUNT NAME [FIELD]", summary: "Store standard input in a field of a record",
        options: [.allowEmpty], firstOperandOr: .group,
        details:
            "FIELD is `password` unless you name one. The record's other fields stay. Input is taken byte for byte."
    ) { line in
        let store = try line.folder.open()
        let account = try line.account
        let name = try line.name(1, as: "name")
        let field = try Name(line[optional: 2] ?? "password", as: "field's name")
        let value = try readValue(of: field)
        guard value.count > 0 || line.has(.allowEmpty) else { throw emptyInput }
        try store.write(to: account, mayBeNew: true) { accountData, changes in
            var fields = try accountData.fields(of: name) ?? [:]
            fields[field] = value
            guard fields.count <= Limits.fieldsPerRecord,
                fields.values.reduce(0, { $0 + $1.count }) <= Limits.recordBytes
            else { throw recordTooLarge }
            try changes.add(.record(name, fields: fields))
        }
    }

    static let recordImport = Command(
        synopsis: "record import ACCOUNT FILE", summary: "Add the records of a file, all or none",
        options: [.encoding], firstOperandOr: .group,
        details: "It reads what `mortise import` does, and like that replaces nothing: a clash comes in as `name (2)`."
    ) { line in
        let store = try line.folder.open()
        let account = try line.account
        let file = try InputFile.contents(
            of: line[1], atMost: Limits.importBytes, or: MortiseError(importLargerThan: Limits.importBytes))
        var batch = ImportBatch(limit: 2 * Limits.importBytes)
        let (format, notes) = try ExportFile.read(file, encoding: line[.encoding]) {
            try batch.add($0.name, fields: $0.fields, line: $0.line)
        }
        let summary = try store.write(to: account, mayBeNew: true) { accountData, changes in
            try batch.place(in: accountData) { try changes.add(.record($0, fields: $1)) }
        }
        notes.forEach(note)
        for renaming in summary.renamings { note("Line \(renaming.line) became \(renaming.name.quoted).") }
        note(
            "Added \(summary.added.counting("record")) from \(format): \(summary.renamed) renamed, "
                + "\(summary.present) there already, \(summary.repeated) repeated.")
    }

    static let docPut = Command(
        synopsis: "doc put ACCOUNT NAME [FILE]", summary: "Store a file, or standard input, as a document",
        options: [.allowEmpty], firstOperandOr: .group
    ) { line in
        let store = try line.folder.open()
        let account = try line.account
        let name = try line.name(1, as: "name")
        var file = try InputFile(
            line[optional: 2] ?? "-", atMost: Int(Limits.Server.bytesPerAccount), or: AccountData.full)
        try store.writeDocument(name, to: account) { offset in
            let part = try file.read(upTo: Limits.syncPageBytes)
            guard offset + part.count > 0 || line.has(.allowEmpty) else { throw emptyInput }
            return part
        }
    }

    static let recordList = Command(
        synopsis: "record ls ACCOUNT", summary: "List an account's records", options: [.deleted], firstOperandOr: .group
    ) {
        try list($0, documents: false)
    }

    static let docList = Command(
        synopsis: "doc ls ACCOUNT", summary: "List an account's documents", options: [.deleted], firstOperandOr: .group
    ) {
        try list($0, documents: true)
    }

    static let recordRemove = Command(
        synopsis: "record rm ACCOUNT NAME", summary: "Remove a record, and keep it as a former version",
        firstOperandOr: .group
    ) {
        try remove($0, isDocument: false)
    }

    static let docRemove = Command(
        synopsis: "doc rm ACCOUNT NAME", summary: "Remove a document, and keep it as a former version",
        firstOperandOr: .group
    ) {
        try remove($0, isDocument: true)
    }

    private static let emptyInput = MortiseError(
        .badInput, "The input is empty, so nothing was stored.",
        advice: "Check the command or file that should give it. To store an empty value, add --allow-empty.")

    private static let recordTooLarge = MortiseError(
        .badInput,
        "A field holds up to \(Limits.fieldBytes >> 20) MiB, and a record \(Limits.fieldsPerRecord) fields "
            + "and \(Limits.recordBytes >> 20) MiB.", advice: "Store it as a document, with `doc put`.")

    private static func readValue(of field: Name) throws -> Secret {
        guard Descriptor.standardInput.isTerminal else {
            return try InputFile.contents(of: "-", atMost: Limits.fieldBytes, or: recordTooLarge)
        }
        Interruption.install(json: false)
        defer { Interruption.restoreTerminal() }
        return try Terminal(on: .standardInput).askForValue(Prompt("Value of \(field.text)"), watching: nil)
    }

    private static func list(_ line: Invocation, documents: Bool) throws {
        let store = try line.folder.open()
        let name = try line.account
        let (names, unreadable) = try store.sql.reading {
            let account = try store.requireAccount(name)
            if line.has(.deleted) { return try store.history(of: account).deletedNames(ofDocuments: documents) }
            return try AccountData(store: store, account: account).names(ofDocuments: documents)
        }
        let isShown = Descriptor.standardOutput.isTerminal
        try show(names.map { (isShown ? $0.text.inert : $0.text) + "\n" }.joined())
        guard unreadable > 0 else { return }
        throw MortiseError(
            .damaged, "\(unreadable) more cannot be read.",
            advice: "Remove each by its name, which a device's `mortise ls` shows, or restore a backup.")
    }

    private static func remove(_ line: Invocation, isDocument: Bool) throws {
        let store = try line.folder.open()
        let name = try line.name(1, as: "name")
        try store.write(to: line.account, mayBeNew: false) { accountData, changes in
            guard try accountData.has(name, isDocument: isDocument) else {
                throw MortiseError(noItem: name, isDocument: isDocument)
            }
            try changes.add(isDocument ? .documentRemoved(name) : .recordRemoved(name))
        }
    }
}

extension MortiseError {
    init(noItem name: Name, isDocument: Bool) {
        self.init(
            .notFound, "The account has no \(isDocument ? "document" : "record") \(name.text.quoted).",
            advice: "`\(isDocument ? "doc" : "record") ls` shows the names, and with --deleted those that are removed.")
    }
}
