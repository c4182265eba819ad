import MortiseSystem

/// Recognizes files that people are likely to try but that cannot be imported as they are, and says what to do.
enum OtherFormats {
    private static let saveAsCSV = "Open it, and save it as \"CSV UTF-8\"."
    private static let signatures: [(start: [UInt8], kind: String, advice: String)] = [
        (
            BackupOrigin.signature, "a Mortise backup",
            "Use `mortise restore FILE`. To merge it into this vault, restore it under another MORTISE_HOME, "
                + "and import what `mortise export` prints there."
        ),
        (
            [0x03, 0xd9, 0xa2, 0x9a], "an encrypted KeePass database",
            "In KeePassXC, choose Database > Export > CSV File."
        ),
        ([0xd0, 0xcf, 0x11, 0xe0], "an Excel workbook or another Office file", saveAsCSV),
        ([0x1f, 0x8b], "compressed", "Unpack it on the way: `zcat FILE | mortise import -`."),
        (Array("age-encryption.org/".utf8), "encrypted with age", "Run `age -d FILE | mortise import -`."),
        (Array("-----BEGIN AGE ".utf8), "encrypted with age", "Run `age -d FILE | mortise import -`."),
        (Array("-----BEGIN PGP ".utf8), "encrypted with OpenPGP", "Run `gpg -d FILE | mortise import -`."),
        (Array("SQLite format 3\0".utf8), "a database", "Export CSV from the program that it belongs to."),
        (Array("%PDF-".utf8), "a PDF document", "To keep it in the vault, use `mortise doc put NAME FILE`."),
        (Array("<?xml".utf8), "XML", "Export CSV instead."),
    ]

    /// JSON keys, at the top level or in an item, that identify the manager that wrote the file.
    private static let managersByKey = [
        "template_type": "Enpass", "category": "Enpass", "website_password_password": "Psono", "urlfilter": "Psono",
        "vaults": "Proton Pass", "AUTHENTIFIANT": "Dashlane", "shared_folders": "Keeper",
    ]
    private static let exportCSV = "Export CSV instead. `mortise help import` lists the formats."

    static func identifiesManager(key: String) -> Bool { managersByKey[key] != nil }

    /// An error that names the manager, or nil if none of `keys` identifies one.
    static func refusal(ofJSONWith keys: Set<String>) -> MortiseError? {
        keys.compactMap { managersByKey[$0] }.min().map {
            MortiseError(
                unimportable: "The file looks like \($0)'s JSON. Only Bitwarden's and Mortise's are read.", exportCSV)
        }
    }

    static func refusal(ofItemWith keys: Set<String>, line: Int) -> MortiseError {
        refusal(ofJSONWith: keys)
            ?? MortiseError(
                line: line, "starts an item that is not Bitwarden's, though the file is laid out alike", exportCSV)
    }

    static func refusal(of file: Bytes) -> MortiseError? {
        guard let (kind, advice) = identify(file) else { return nil }
        return MortiseError(unimportable: "The file is \(kind).", advice)
    }

    private static func identify(_ file: Bytes) -> (kind: String, advice: String)? {
        guard file.starts(with: [0x50, 0x4b, 3, 4]) else {
            return signatures.first { file.starts(with: $0.start) }.map { ($0.kind, $0.advice) }
        }
        // A ZIP archive names its first member at the start, and all of them at the end.
        func names(_ member: String) -> Bool {
            [file.prefix(4096), file.suffix(64 << 10)].contains { Bytes(rebasing: $0).offset(of: member) != nil }
        }
        if names("export.data") || names("export.attributes") {
            return ("a 1Password archive (.1pux)", "In 1Password, export again and choose CSV.")
        }
        if names("xl/workbook") || names("opendocument.spreadsheet") { return ("a spreadsheet's workbook", saveAsCSV) }
        return ("a ZIP archive", "Import the CSV or JSON file in it: `unzip -p FILE NAME | mortise import -`.")
    }
}
