import MortiseBase

/// One record as a file has it. Its name may be invalid or taken, and the names of its fields may repeat.
package struct Entry {
    /// The field for an address that autofill is not to know of.
    static let unfilledAddress = "unfilled url"

    /// Where it starts.
    package let line: Int
    package var name = ""
    package var fields: [(name: String, value: Secret)] = []
    private(set) var hasUnfilledAddress = false

    init(line: Int) { self.line = line }

    mutating func add(_ field: String, _ value: Secret) throws {
        guard fields.count < Limits.fieldsPerRecord else { throw MortiseError(tooManyFieldsAt: line) }
        fields.append((field, value))
    }

    /// Keeps the addresses at those positions among its fields from autofill. It must have its name by now.
    mutating func withholdAddresses(at positions: some Sequence<Int>) {
        for position in positions where fields[position].name == "url" {
            (fields[position].name, hasUnfilledAddress) = (Self.unfilledAddress, true)
        }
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
    /// `encoding` is iconv's name for that of a file with no byte order mark.
    package static func read(_ file: Secret, encoding: String? = nil, _ visit: (Entry) throws -> Void) throws -> (
        format: String, notes: [String]
    ) {
        if let refusal = file.withExposedBytes(OtherFormats.refusal) { throw refusal }
        var (notes, entries, unfilled): ([String], Int, Int) = ([], 0, 0)
        let format = try read(Encoding.decode(file, from: encoding), notes: &notes) { entry in
            entries += 1
            if entry.hasUnfilledAddress { unfilled += 1 }
            try visit(entry)
        }
        guard entries > 0 else { throw noRecords("The file (\(format)) has no records.") }
        if unfilled > 0 {
            notes.append(
                "Deleted entries, and addresses marked never to match, are not offered by `fill`. In "
                    + "\(unfilled.counting("record")), such an address is the field \(Entry.unfilledAddress.quoted).")
        }
        return (format, notes)
    }

    private static func read(_ text: Secret, notes: inout [String], _ visit: (Entry) throws -> Void) throws -> String {
        try text.withExposedBytes { text in
            guard !text.allSatisfy(\.isWhitespace) else { throw noRecords("The file is empty.") }
            guard JSONReader.recognizes(text) else { return try Sheet.read(text, notes: &notes, visit) }
            guard let bitwarden = try BitwardenExport(text) else {
                try MortiseExport.read(text, visit)
                return MortiseExport.format
            }
            try bitwarden.read(visit)
            return BitwardenExport.format
        }
    }

    /// It is what a failed export or decryption leaves, and success would tell a script to delete the original.
    private static func noRecords(_ cause: String) -> MortiseError {
        MortiseError(unimportable: cause, "Check that the export, or the command that gave it, succeeded.")
    }
}
