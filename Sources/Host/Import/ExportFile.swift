import MortiseBase

/// Reads what a password manager exported. It knows no vault, and no input makes it trap.
package enum ExportFile {
    package typealias Summary = (format: String, notes: [String])

    /// Visits each entry in order, and returns the format's name with whatever the person should know.
    ///
    /// An ambiguous or malformed file throws `badInput`, perhaps after some entries have been visited.
    /// `encoding` is the iconv name of the file's encoding, used if the file has no byte order mark.
    package static func read(_ file: Secret, encoding: String? = nil, _ visit: (Entry) throws -> Void) throws -> Summary
    {
        if let refusal = file.withExposedBytes(OtherFormats.refusal) { throw refusal }
        var notes: [String] = []
        var tally = ImportWarning.Tally()
        var isEmpty = true
        let format = try read(Encoding.decode(file, from: encoding), notes: &notes) { entry in
            isEmpty = false
            tally.add(entry)
            try visit(entry)
        }
        guard !isEmpty else { throw noRecords("The file (\(format)) has no records.") }
        return (format, notes + tally.notes)
    }

    private static func read(_ text: Secret, notes: inout [String], _ visit: (Entry) throws -> Void) throws -> String {
        try text.withExposedBytes { text in
            guard !text.allSatisfy(\.isWhitespace) else { throw noRecords("The file is empty.") }
            guard JSONReader.recognizes(text) else {
                guard let enpass = try EnpassCSV(text) else { return try CSVTable.read(text, notes: &notes, visit) }
                try enpass.read(visit)
                return EnpassCSV.format
            }
            guard let bitwarden = try BitwardenExport(text) else {
                try MortiseExport.read(text, visit)
                return MortiseExport.format
            }
            try bitwarden.read(visit)
            return BitwardenExport.format
        }
    }

    /// A failed export or decryption leaves an empty file, and success could make a script delete the original.
    private static func noRecords(_ cause: String) -> MortiseError {
        MortiseError(unimportable: cause, "Check that the export, or the command that gave it, succeeded.")
    }
}
