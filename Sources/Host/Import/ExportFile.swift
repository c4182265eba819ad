import MortiseBase

/// One record as a file has it. Its name may be invalid or taken, and the names of its fields may repeat.
package struct Entry {
    /// Where it starts.
    package let line: Int
    package var name = ""
    package var fields: [(name: String, value: Secret)] = []

    mutating func add(_ field: String, _ value: Secret) throws {
        guard fields.count < Limits.fieldsPerRecord else { throw MortiseError(tooManyFieldsAt: line) }
        fields.append((field, value))
    }

    /// Names it `folder/title`, with the host of its address where it has no title.
    mutating func name(folder: String, title: String) {
        let host = { [fields] in fields.first { $0.name == "url" }?.value.withExposedBytes { $0.host } }
        let title = title.isEmpty ? host() ?? "untitled" : title
        name = folder.isEmpty ? title : folder + (folder.utf8.last == UInt8(ascii: "/") ? "" : "/") + title
    }
}

/// Reads what a password manager exported. It knows no vault, and no input makes it trap.
package enum ExportFile {
    /// Visits each entry in order, and returns the format's name with whatever the person should know.
    ///
    /// A file that cannot be read for certain is `badInput`, perhaps after some entries have been visited.
    package static func read(_ file: Secret, _ visit: (Entry) throws -> Void) throws -> (
        format: String, notes: [String]
    ) {
        if let refusal = file.withExposedBytes(OtherFormats.refusal) { throw refusal }
        var notes: [String] = []
        let format = try Encoding.decode(file, notes: &notes).withExposedBytes { text in
            if text.allSatisfy(\.isWhitespace) {
                // An empty vault's export is this.
                notes.append("The file is empty.")
                return MortiseExport.format
            }
            guard JSONReader.recognizes(text) else { return try Sheet.read(text, notes: &notes, visit) }
            guard let bitwarden = try BitwardenExport(text) else {
                try MortiseExport.read(text, visit)
                return MortiseExport.format
            }
            try bitwarden.read(visit)
            return BitwardenExport.format
        }
        return (format, notes)
    }
}
