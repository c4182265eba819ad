import MortiseBase

/// The entries of a `pass` or gopass store, which the command has decrypted.
///
/// An entry's first line is its password. By convention, further lines are `label: value` or free text.
package enum PassStore {
    private static let labelBytes = 40
    /// The first line of a layout that gopass wrote for a time. The password is then a labelled line.
    private static let gopassHeader = "GOPASS-SECRET-1.0"

    /// Visits each entry of `input`, which is a sequence of pairs: an entry's name as text, then its contents as bytes.
    package static func read(_ input: Secret, _ visit: (Entry) throws -> Void) throws -> ExportFile.Summary {
        var reader = ByteReader(input)
        var tally = ImportWarning.Tally()
        var number = 0
        while reader.remaining > 0 {
            number += 1
            guard let name = try? reader.text(), let contents = try? reader.secret() else {
                throw MortiseError(unimportable: "The store's entries were cut short.", "Run the import again.")
            }
            var entry = Entry(line: number)
            try contents.withExposedBytes { try read($0, into: &entry) }
            entry.name(folder: "", title: name)
            tally.add(entry)
            try visit(entry)
        }
        return ("pass store", tally.notes)
    }

    private static func read(_ contents: Bytes, into entry: inout Entry) throws {
        // A key or a binary file has no first line that is a password.
        if contents.starts(with: "-----BEGIN ".utf8) || contents.contains(where: { $0 < .space && !$0.isWhitespace }) {
            return try entry.add("password", Secret(copying: contents))
        }
        let firstEnd = contents.firstIndex(of: .lineFeed).map { $0 + 1 } ?? contents.count
        let first = Secret(copying: contents.part(..<firstEnd)).withoutLineEnding
        try first.withExposedBytes { line in
            guard !line.isEmpty, !line.equals(gopassHeader) else { return }
            try entry.add(line.starts(with: "otpauth://".utf8) ? "totp" : "password", first)
            if line.starts(with: "gopass://".utf8) { entry.setAsideReference(at: 0) }
        }
        let body = contents.part(firstEnd...)
        var hasFreeText = false
        var isYAML = false
        for line in body.split(separator: .lineFeed).map(Bytes.init(rebasing:)) where !line.trimmed.isEmpty {
            if line.trimmed.equals("---") {
                isYAML = true
            } else if try entry.fields.count >= Limits.fieldsPerRecord / 2 || !take(line, isYAML: isYAML, into: &entry)
            {
                hasFreeText = true
            }
        }
        // The notes keep the labelled lines too, since the free text may need them to make sense.
        if hasFreeText { try entry.add("notes", Secret(copying: body)) }
        try entry.fallBack(toEmail: entry["email"])
        if entry.fields.isEmpty { try entry.add("password", Secret(copying: [])) }
    }

    /// Adds the field that a line stands for. False if it is free text.
    private static func take(_ line: Bytes, isYAML: Bool, into entry: inout Entry) throws -> Bool {
        let line = line.last == .carriageReturn ? line.part(..<(line.count - 1)) : line
        if line.trimmed.starts(with: "otpauth://".utf8) {
            try entry.add("totp", Secret(copying: line.trimmed))
            return true
        }
        guard let colon = line.prefix(labelBytes).firstIndex(of: UInt8(ascii: ":")), colon > 0, !line[0].isWhitespace,
            line.afterScheme == nil
        else { return false }
        let label = line.part(..<colon)
        let rest = line.part((colon + 1)...)
        let field = Role.field(labelled: label)
        guard field != nil || rest.first?.isWhitespace == true else { return false }
        let text = Bytes(rebasing: rest.drop(while: \.isWhitespace))
        guard let value = isYAML ? scalar(inYAML: text.trimmed) : text, !value.isEmpty else { return false }
        // gopass writes the address as if its scheme were the label.
        if label.equals("otpauth"), value.starts(with: "//".utf8) {
            try entry.add(
                "totp",
                ByteWriter.secret { writer in
                    writer.append("otpauth:")
                    writer.append(value)
                })
        } else {
            try entry.add(labelled: label, Secret(copying: value))
        }
        return true
    }

    /// A plain or simply quoted value. Nil for one that only a YAML parser could read.
    private static func scalar(inYAML text: Bytes) -> Bytes? {
        guard let first = text.first, first.isAny(of: "\"'") else {
            return text.first?.isAny(of: "|>[{&*!#") == true || text.offset(of: " #") != nil ? nil : text
        }
        guard text.count >= 2, text.last == first else { return nil }
        let inner = text.part(1..<text.count - 1)
        return inner.contains(first) || first == .quote && inner.contains(.backslash) ? nil : inner
    }
}
