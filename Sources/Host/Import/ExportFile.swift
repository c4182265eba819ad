import MortiseBase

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
        var notes: [String] = []
        var tally = Remark.Tally()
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
                guard let enpass = try EnpassSheet(text) else { return try Sheet.read(text, notes: &notes, visit) }
                try enpass.read(visit)
                return EnpassSheet.format
            }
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
