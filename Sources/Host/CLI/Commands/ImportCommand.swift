import Glibc
import MortiseBase
import MortiseWire

extension Command {
    static let importFile = Command(
        synopsis: "import FILE", summary: "Add the records of another manager's export, or of a pass store",
        options: [.dryRun, .encoding],
        details: """
            It reads what `mortise export` prints, Bitwarden's unencrypted JSON, the CSV of Bitwarden, KeePass, KeePassXC,
            Chrome, Firefox, 1Password, LastPass, Proton Pass, Enpass, RoboForm and Zoho Vault, and any CSV with headers
            such as title, username, password, url and notes. FILE may be - for standard input, or the folder of a pass or
            gopass store, which your gpg decrypts.

            Records are named folder/title, and other columns are kept as fields. It adds all or nothing, and replaces
            nothing: a name that is taken gets a number, as in "mail (2)", and a record that the vault has already is
            skipped.
            """,
        examples: [
            "mortise import passwords.csv --dry-run", "mortise import passwords.csv",
            "mortise import ~/.password-store", "age -d records.age | mortise import -",
        ]
    ) { line in
        let file = try openInput(line[0])
        guard !file.isTerminal else {
            throw MortiseError(
                .badInput, "An export is not typed at the terminal.", advice: "Name its file, or pipe it in.")
        }
        let status = try file.status()
        let isStored = status.isRegularFile
        if isStored, status.st_size > Limits.importBytes { throw MortiseError(importLargerThan: Limits.importBytes) }

        let store = status.st_mode & S_IFMT == S_IFDIR ? try PassFolder(at: line[0]) : nil
        guard store == nil || !line.has(.encoding) else {
            throw MortiseError(
                .badInput, "A store's entries are imported byte for byte, so it takes no --encoding.",
                advice: "Leave that option out.")
        }

        let isDryRun = line.has(.dryRun)
        var request = Request(.importFile, [.encoding: line[.encoding], .dryRun: line[.dryRun]])
        request.set(.passStore, if: store != nil)
        let input = store.map { Client.Input.relayed($0.nextPart) } ?? .file(file)
        var summary = try ImportSummary(encoded: Client(line).callUnlocked(request, input: input))
        if let leftOut = store?.leftOut, let first = leftOut.first {
            summary.notes.append(
                "Left out \(leftOut.count.counting("file or folder", plural: "files or folders")) "
                    + "that pass does not list, first \(first.inert.quoted).")
        }
        guard !console.isJSON else { return console.add(summary.members(isDryRun: isDryRun)) }
        for text in summary.lines(isDryRun: isDryRun, place: store == nil ? "line" : "entry") {
            console.note(text)
        }
        if isStored, line[0] != "-", !isDryRun, summary.added > 0 {
            console.note("\(line[0]) is not encrypted. Delete it once you have checked the records.")
        }
    }
}

extension ImportSummary {
    private static let shownRenamings = 10

    fileprivate func members(isDryRun: Bool) -> KeyValuePairs<String, JSON> {
        [
            "format": .string(format), "dryRun": .bool(isDryRun), "added": .number(added), "renamed": .number(renamed),
            "alreadyPresent": .number(present), "repeated": .number(repeated),
            "renamings": .array(renamings.map { JSON(["line": .number($0.line), "name": .string($0.name)]) }),
            "notes": .array(notes.map(JSON.string)),
        ]
    }

    fileprivate func lines(isDryRun: Bool, place: String) -> [String] {
        var lines = ["\(isDryRun ? "Would import" : "Imported") \(added.counting("record")) (\(format))."]
        if present > 0 { lines.append("Already in the vault: \(present).") }
        if repeated > 0 { lines.append("The same as an earlier entry of the file: \(repeated).") }
        if renamed > 0 {
            lines.append("Given another name, since theirs was taken or not valid: \(renamed).")
            lines += renamings.prefix(Self.shownRenamings).map { "  \(place) \($0.line): \($0.name)" }
            if renamed > Self.shownRenamings { lines.append("  and \(renamed - Self.shownRenamings) more") }
        }
        return lines + notes + (isDryRun ? ["This was a dry run. Nothing was changed."] : [])
    }
}
